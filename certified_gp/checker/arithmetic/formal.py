"""Formal entries (lemma K3): exact polynomials in transcendental atoms, and their enclosures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from math import factorial, gcd, isqrt, lcm

from ..limits import WORK, Beyond, size, spend, spend_dividing
from .functions import cos_turns, exp_minus, log
from .intervals import Interval, sign

Atom = tuple[str, int, int, int, int]  # a letter of K3, its argument and its parameter, both in lowest terms
Formal = dict[tuple[Atom, ...], Fraction]  # sorted products of atoms, with their non-zero coefficients
Matrix = Callable[[int, int], Formal]

ZERO, ONE = Fraction(0), Fraction(1)
LADDER = (128, 512, 2048, 8192, 32768, 131072)  # for the few signs that come with no precision
MATERN_ORDER = 1000
TERMS = 4096


def constant(value: Fraction) -> Formal:
    return {(): value} if value else {}


def atom(letter: str, top: int, bottom: int, parameter: Fraction = ONE, weight: Fraction = ONE) -> Formal:
    """weight times an atom with the argument top / bottom. At 0 each of them is 1."""
    common = gcd(top, bottom)
    key = (letter, top // common, bottom // common, parameter.numerator, parameter.denominator)
    return {(key,) if top else (): weight}


def rational_value(entry: Formal) -> Fraction | None:
    return entry.get((), ZERO) if entry.keys() <= {()} else None


def exact_sum(values: Iterable[Fraction]) -> Fraction:
    total = ZERO
    for value in values:
        spend_dividing(2, size(total, value))
        total += value
    return total


def over_one_denominator(values: Sequence[Fraction]) -> tuple[list[int], int]:
    common = 1
    for denominator in {value.denominator for value in values}:
        spend_dividing(1, common.bit_length() + denominator.bit_length())
        common = lcm(common, denominator)
    spend(8 * len(values), common.bit_length() + max((q.numerator.bit_length() for q in values), default=0))
    return [value.numerator * (common // value.denominator) for value in values], common


def combine(terms: Iterable[tuple[int, Formal]]) -> Formal:
    """A combination with integer weights. Numerators are added first, which saves most of the gcds."""
    numerators: dict[tuple[tuple[Atom, ...], int], int] = defaultdict(int)
    for weight, entry in terms:
        for product, value in entry.items():
            spend(12, (weight.bit_length() + value.numerator.bit_length()) // 4)
            numerators[product, value.denominator] += weight * value.numerator
    parts = defaultdict(list)
    for (product, denominator), numerator in numerators.items():
        spend_dividing(1, numerator.bit_length() + denominator.bit_length())
        parts[product].append(Fraction(numerator, denominator))
    totals = ((product, exact_sum(part) if len(part) > 1 else part[0]) for product, part in parts.items())
    return {product: total for product, total in totals if total}


def add(a: Formal, b: Formal, weight: int = 1) -> Formal:
    return a | b if weight == 1 and a.keys().isdisjoint(b) else combine([(1, a), (weight, b)])


def multiply(a: Formal, b: Formal) -> Formal:
    if len(a) * len(b) > TERMS:
        raise Beyond(f"a product of kernels has more than {TERMS} terms")
    return combine((1, _product(x + y, p, q)) for x, p in a.items() for y, q in b.items())


def _product(atoms: tuple[Atom, ...], p: Fraction, q: Fraction) -> Formal:
    spend_dividing(4 + len(atoms), size(p, q))
    rate = exact_sum(Fraction(a[1], a[2]) for a in atoms if a[0] == "E")
    merged = [("E", rate.numerator, rate.denominator, 1, 1)] if rate else []
    return {tuple(sorted(merged + [a for a in atoms if a[0] != "E"])): p * q}


@lru_cache(maxsize=16)
def _matern_coefficients(p: int) -> list[int]:
    return [factorial(p + i) // (factorial(i) * factorial(p - i)) << p - i for i in range(p + 1)]


def _matern(top: int, bottom: int, twice_nu: int, halves: int, bits: int) -> Interval:
    """N8: the closed form of lemma K1, with r² = top / bottom."""
    p = twice_nu // 2
    if halves != 2 or p > MATERN_ORDER:
        raise Beyond(f"the checker evaluates only Matérn orders 1/2, 3/2, ... {2 * MATERN_ORDER + 1}/2")
    z = isqrt((twice_nu * top << 2 * bits) // bottom)
    spend((4 * p + 20) * (1 + p * ((z >> bits) + p).bit_length() // bits), bits)
    coefficients, low = _matern_coefficients(p), 0
    for coefficient in coefficients:
        low = (low * z >> bits) + (coefficient << bits)
    high, scale, decay = low + (2 * p * low >> bits) + 1, coefficients[-1], exp_minus(z, 1, bits)
    return Interval(decay.low * low // scale, decay.high * high // scale + 1, decay.exponent - bits, bits)


def _enclose_atom(key: Atom, bits: int) -> Interval:
    """N8: each atom is exp(-t) for some t >= 0, but for the Matérn polynomial."""
    letter, top, bottom, above, below = key
    spend_dividing(4, bits + top.bit_length() + bottom.bit_length() + above.bit_length())
    if letter == "E":
        return exp_minus((top << bits) // bottom, 1, bits)
    if letter == "M":
        return _matern(top, bottom, above, below, bits)
    w = bits + (above // below).bit_length() + 32
    if letter == "P":
        rate = log(Interval.of(Fraction(top, bottom), w))
    else:  # 2 sin²(πu) = 1 - cos(2πu)
        u = (top << w) // bottom if letter == "S" else isqrt((top << 2 * w) // bottom)
        centre = (1 << w) - cos_turns(u, w)
        rate = Interval(centre - 16, centre + 16, -w, w)
    low, high = rate.times(Fraction(above, below)).nonnegative().at(-bits)
    return exp_minus(low, high - low, bits)


def enclose(entry: Formal, bits: int) -> Interval:
    recall, total = WORK.get().recall, None
    spend(20 * sum(map(len, entry)) + 20, bits)
    for product, coefficient in entry.items():
        term = None
        for key in product:
            value = recall(_enclose_atom, key, bits)
            term = term * value if term else value
        if not term or coefficient != 1:
            term = term.times(coefficient) if term else Interval.of(coefficient, bits)
        total = total + term if total else term
    return total or Interval(0, 0, 0, bits)


def formal_sign(entry: Formal) -> int:
    exact = rational_value(entry)
    return refined_sign(lambda bits: enclose(entry, bits)) if exact is None else sign(exact)


def refined_sign(value: Callable[[int], Interval]) -> int:
    for bits in LADDER:
        spend_dividing(20, bits)
        low, high = value(bits).signs()
        if low == high:
            return low
    raise Beyond(f"a sign is still open at {LADDER[-1]} bits")
