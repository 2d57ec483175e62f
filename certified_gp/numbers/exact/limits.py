"""Stated limits. They are checked before any arithmetic, since FLINT aborts on what it cannot allocate.

An input below the limits can still be too large for a given machine. The program compares its needs with the
memory that the process may use, including the limit of a container, and refuses in the same way what plainly
cannot fit. These rules of thumb say what to expect. The figure at the limit is scaled up from smaller
inputs, except for `psd`. As a test of the rules, a run on 10⁷ candidates that visited 100 sites peaked at
9.5 GB, and one with 5,000 sites at 1.3 GB.

- Reading a table or a JSON file of long decimals takes up to 220 bytes for each cell, which are freed
  afterwards (6.5 GB at the limit).
- The candidates take 16 bytes for each coordinate that is a double (4 GB), 28 for a decimal or a grid point
  (7 GB), and 1 for a bit under `tanimoto`.
- A run takes 8 bytes for each candidate and visited site, and up to 350 for each candidate (12 GB).
- A state with D > 13 digits takes about 1,400 + 6D bytes for each candidate (15 GB for 20 digits).
- Pairs of doubles, for 14 to 24 digits or an ill-conditioned matrix of t rows, take up to 200 t² bytes (5
  GB).
- Balls of b bits take about (100 + b/4) t² bytes for t sites, at each precision that is tried (3 GB at 128
  bits).
- The rank of a singular table takes up to 70 bytes for each entry, and 35 for each of its words (5 GB).
- `psd` takes 70 bytes for each entry of a table of long decimals that doubles can decide (1.7 GB).
"""

from certified_gp.numbers.exact.errors import LimitError

NUMBER_DIGITS = 4000
"""Digits of a numerator or denominator, and so also exponents."""
OUTPUT_EXPONENT = 9999
"""Exponents in a result, which is rounded outward to stay within them."""
CANDIDATES = 10_000_000
"""Candidates."""
DIMENSIONS = 100_000
"""Columns."""
COORDINATES = 250_000_000
"""Candidates × columns."""
CELLS = 30_000_000
"""Cells of a table, a sheet or a Matrix Market file, or numbers in a JSON or TOML file."""
GRID_BYTES = 1_000_000_000
"""Bytes for one axis of a grid whose points have numerators of more than 51 bits."""
HORIZON = 100_000
"""Observations, initial data included."""
SITES = 5000
"""Distinct sites that a run can visit, the lesser of candidates and horizon."""
CROSS_ENTRIES = 1_000_000_000
"""Candidates × sites; a run keeps a double for each."""
TABLE_SIZE = 5000
"""Rows of a `matrix` kernel, or of a matrix for `psd`."""
SINGULAR_WORDS = 100_000_000
"""Entries of a singular table × words of about 6 digits in its longest entry, over one denominator.
Repeated rows alone need none."""
SINGULAR_PRODUCTS = 5_000_000_000_000
"""Multiplications to prove the rank of such a table, which is about ten minutes' work. They are counted
after a short trial."""
CERTIFICATE_BYTES = 2**28
"""Bytes of a certificate, since the checker reads no more. `run` estimates it beforehand."""
DEGREE = 64
"""A polynomial's degree."""
MATERN_ORDER = 1000
"""The order ν of a Matérn kernel."""
KERNEL_DEPTH = 32
"""Nesting of sums and products."""
KERNEL_PARTS = 1024
"""Kernels inside sums and products."""
KERNEL_TERMS = 4096
"""Terms, once products of sums are multiplied out."""
KERNEL_ENTRY_DIGITS = 100_000
"""Digits of one exact kernel entry, estimated from its factors."""
MIN_PRECISION = 16
"""Bits of `max_precision`, at least."""
PRECISION = 262_144
"""Bits of `max_precision`, at most."""
DIGITS = 1000
"""The value of `--digits`."""
COVARIANCES = 1_000_000
"""Entries of one posterior covariance matrix."""


def require_at_most(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        shown = f"{amount:,}" if amount < 10**30 else "over 10^30"
        raise LimitError(f"{what} is {shown}, past the limit of {limit:,}")
