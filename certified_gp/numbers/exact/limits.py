"""Stated limits. They are checked before any arithmetic, since FLINT aborts on what it cannot allocate."""

from certified_gp.numbers.exact.errors import LimitError

NUMBER_DIGITS = 4000  # of a numerator or denominator; Python prints at most 4,300
OUTPUT_EXPONENT = 9999
CANDIDATES = 10_000_000
DIMENSIONS = 100_000
COORDINATES = 250_000_000  # candidates × dimensions
CELLS = 30_000_000  # of a table, a sheet or a Matrix Market file, or numbers in a JSON or TOML file
GRID_BYTES = 1_000_000_000  # for an axis whose points have numerators of more than 51 bits
HORIZON = 100_000
SITES = 5000  # distinct sites that a run can visit: min(candidates, horizon)
CROSS_ENTRIES = 1_000_000_000  # candidates × sites
TABLE_SIZE = 5000
SINGULAR_WORDS = 100_000_000  # entries of a singular table × words of about 6 digits in each
SINGULAR_PRODUCTS = 5_000_000_000_000  # multiplications of such words, in one pass of the proof of its rank
CERTIFICATE_BYTES = 2**28  # the most that the checker reads
DEGREE = 64
MATERN_ORDER = 1000
KERNEL_DEPTH = 32
KERNEL_PARTS = 1024
KERNEL_TERMS = 4096  # once products of sums are multiplied out
KERNEL_ENTRY_DIGITS = 100_000  # of an exact kernel entry, estimated from its factors
MIN_PRECISION = 16
PRECISION = 262_144
DIGITS = 1000
COVARIANCES = 1_000_000  # entries of one posterior covariance matrix


def require_at_most(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        shown = f"{amount:,}" if amount < 10**30 else "over 10^30"
        raise LimitError(f"{what} is {shown}, past the limit of {limit:,}")
