"""Kernels as data. Combine them with + and *, and scale them with a number.

Throughout, r² = Σ ((x_d − x'_d)/ℓ_d)², `variance` is a factor, and `dims` lists the columns that a kernel
reads. Values are stored exactly and judged by validation, so a negative length scale raises nothing here.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import Any, ClassVar, Self

from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, LimitError, located
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import Number, Reading, exact, shorten, stored_text, whole_number


class Kernel(Frozen):
    """The common base of the kernels below. It is not meant for subclassing: tabulate a function instead.

    A kernel declares what is proved about it for valid parameters. False means "not known".
    """

    type: ClassVar[str]
    depth = 1
    size = 1
    terms = 1
    # Keeps NumPy from broadcasting over a kernel in `numpy.float64(2) * kernel`.
    __array_ufunc__ = None

    def __add__(self, other: Any) -> "Kernel":
        return Sum([*_parts(self, Sum), *_parts(other, Sum)])

    def __radd__(self, other: Any) -> "Kernel":
        return Sum([*_parts(other, Sum), *_parts(self, Sum)])

    def __mul__(self, other: Any) -> "Kernel":
        return Product([*_parts(self, Product), *_parts(other, Product)])

    def __rmul__(self, other: Any) -> "Kernel":
        return Product([*_parts(other, Product), *_parts(self, Product)])

    def __sub__(self, other: Any) -> "Kernel":
        return self.__add__(Constant(variance=-1) * other)

    def is_psd_by_theorem(self, dimension: int) -> bool:
        """Whether lemmas K1 and K2 make it PSD on any points, given that its tables are PSD."""
        return False

    @property
    def is_rational(self) -> bool:
        """Whether every value is rational, whatever the points."""
        return False

    @property
    def has_constant_diagonal(self) -> bool:
        return False

    @property
    def has_table(self) -> bool:
        """Whether its values depend on the candidates' indices, and not only on their coordinates."""
        return any(isinstance(leaf, Matrix) for leaf in self.leaves())

    @property
    def needs_bessel(self) -> bool:
        return any(isinstance(leaf, Matern) and leaf.nu % 1 != 0.5 for leaf in self.leaves())

    def leaves(self) -> Iterator["Kernel"]:
        """The kernels that are not sums or products, from left to right."""
        yield self

    def moved(self, places: Sequence[int]) -> "Kernel":
        """The same valid kernel, for points whose column c has been moved to `places[c]`."""
        return self

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        """The kernel as a problem file writes it."""
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(repr(self))


class Named(Kernel):
    """A formula in the coordinates, times `variance`."""

    parameter_names: ClassVar[tuple[str, ...]] = ()
    _formula_is_psd = False  # for all valid parameters, by lemma K1

    def __init__(self, *, variance: Any = 1, dims: Sequence[int] | None = None) -> None:
        self.variance = _scalar("variance", variance)
        with located("dims"):
            self.dims = None if dims is None else tuple(map(whole_number, _vector(dims)))

    def is_psd_by_theorem(self, dimension: int) -> bool:
        return self._formula_is_psd and self.variance >= 0

    def columns(self, dimension: int) -> tuple[int, ...]:
        return tuple(range(dimension)) if self.dims is None else self.dims

    def moved(self, places: Sequence[int]) -> Kernel:
        values = {name: getattr(self, name) for name in (*self.parameter_names, "variance")}
        order = sorted(range(len(places)), key=places.__getitem__)
        if self.dims is not None:
            return type(self)(**values, dims=[places[d] if d in range(len(places)) else d for d in self.dims])
        for name, value in values.items():
            if isinstance(value, tuple) and len(value) == len(places):
                values[name] = [value[column] for column in order]
        return type(self)(**values)

    def parameters(self) -> dict[str, tuple[Number, ...]]:
        values = {name: getattr(self, name) for name in (*self.parameter_names, "variance")}
        return {name: value if isinstance(value, tuple) else (value,) for name, value in values.items()}

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        document: dict[str, Any] = {"type": self.type}
        for name, values in self.parameters().items():
            texts = [stored_text(value, reading) for value in values]
            document[name] = texts[0] if len(texts) == 1 else texts
        return document if self.dims is None else {**document, "dims": list(self.dims)}

    def __repr__(self) -> str:
        shown = {name: value for name, value in self.to_dict().items() if name != "type"}
        arguments = [f"{name}={value}" for name, value in shown.items() if (name, value) != ("variance", "1")]
        return f"{type(self).__name__}({', '.join(arguments)})".replace("'", "")


class Constant(Named):
    """The value `variance` everywhere."""

    type = "constant"
    is_rational = has_constant_diagonal = _formula_is_psd = True

    def __init__(self, variance: Any = 1, *, dims: Sequence[int] | None = None) -> None:
        super().__init__(variance=variance, dims=dims)


class Stationary(Named):
    """A function of x − x' that is 1 at 0. `lengthscale` is a number, or one for each column read."""

    has_constant_diagonal = True

    def __init__(self, lengthscale: Any = 1, *, variance: Any = 1, dims: Sequence[int] | None = None) -> None:
        super().__init__(variance=variance, dims=dims)
        with located("lengthscale"):
            self.lengthscale = _vector(lengthscale)

    def lengthscales(self, dimension: int) -> tuple[Number, ...]:
        """One length scale for each of `columns(dimension)`."""
        return per_column(self.lengthscale, len(self.columns(dimension)))


class RBF(Stationary):
    """exp(−r²/2)."""

    type = "rbf"
    _formula_is_psd = True
    parameter_names = ("lengthscale",)


class Matern(Stationary):
    """2^(1−ν)/Γ(ν) · z^ν K_ν(z) with z = √(2ν)·r."""

    type = "matern"
    _formula_is_psd = True
    parameter_names = ("nu", "lengthscale")

    def __init__(
        self, nu: Any = 2.5, lengthscale: Any = 1, *, variance: Any = 1, dims: Sequence[int] | None = None
    ) -> None:
        super().__init__(lengthscale, variance=variance, dims=dims)
        self.nu = _scalar("nu", nu, limits.MATERN_ORDER)


class RationalQuadratic(Stationary):
    """(1 + r²/(2α))^−α."""

    type = "rational_quadratic"
    _formula_is_psd = True
    parameter_names = ("alpha", "lengthscale")

    def __init__(
        self, alpha: Any = 1, lengthscale: Any = 1, *, variance: Any = 1, dims: Sequence[int] | None = None
    ) -> None:
        super().__init__(lengthscale, variance=variance, dims=dims)
        self.alpha = _scalar("alpha", alpha)

    @property
    def is_rational(self) -> bool:
        return self.alpha % 1 == 0 and self.alpha <= limits.DEGREE


class Periodic(Stationary):
    """exp(−2 Σ sin²(π(x_d − x'_d)/p_d)/ℓ_d²). `period` is a number, or one for each column."""

    type = "periodic"
    _formula_is_psd = True
    parameter_names = ("lengthscale", "period")

    def __init__(
        self, lengthscale: Any = 1, period: Any = 1, *, variance: Any = 1, dims: Sequence[int] | None = None
    ) -> None:
        super().__init__(lengthscale, variance=variance, dims=dims)
        with located("period"):
            self.period = _vector(period)

    def periods(self, dimension: int) -> tuple[Number, ...]:
        return per_column(self.period, len(self.columns(dimension)))


class ExpSineSquared(Stationary):
    """exp(−2 sin²(π‖x − x'‖/p)/ℓ²), with a single ℓ. A theorem makes it PSD in one dimension only."""

    type = "exp_sine_squared"
    parameter_names = ("lengthscale", "period")

    def __init__(
        self, lengthscale: Any = 1, period: Any = 1, *, variance: Any = 1, dims: Sequence[int] | None = None
    ) -> None:
        super().__init__(lengthscale, variance=variance, dims=dims)
        self.period = _scalar("period", period)

    def is_psd_by_theorem(self, dimension: int) -> bool:
        return self.variance >= 0 and len(self.columns(dimension)) <= 1


class Polynomial(Named):
    """(offset + x·x')^degree."""

    type = "polynomial"
    is_rational = True
    parameter_names = ("degree", "offset")

    def __init__(
        self, degree: Any = 1, offset: Any = 0, *, variance: Any = 1, dims: Sequence[int] | None = None
    ) -> None:
        super().__init__(variance=variance, dims=dims)
        self.degree = _scalar("degree", degree, limits.DEGREE)
        self.offset = _scalar("offset", offset)

    def is_psd_by_theorem(self, dimension: int) -> bool:
        return self.variance >= 0 and self.offset >= 0


class Tanimoto(Named):
    """x·x'/(‖x‖² + ‖x'‖² − x·x'), and 1 for two zero vectors."""

    type = "tanimoto"
    is_rational = has_constant_diagonal = _formula_is_psd = True


class Matrix(Kernel):
    """A table with one row and one column for each candidate."""

    type = "matrix"
    is_rational = True

    def __init__(self, values: Any, reading: Reading = Reading.EXACT) -> None:
        with located("matrix"):
            self.values = ExactArray.of(values, reading)
            if self.values.shape == (0,):
                self.values = self.values.reshape(0, 0)
            if len(self.values.shape) != 2:
                raise InputError("give a list of rows, each a list of numbers")
            limits.require_at_most(max(self.values.shape), limits.TABLE_SIZE, "the size")

    @classmethod
    def from_function(cls, function: Callable[[Any, Any], Any], candidates: Sequence[Any]) -> Self:
        """Tabulate function(x, x') on all ordered pairs. Proofs are about the values that it returned."""
        limits.require_at_most(len(candidates), limits.TABLE_SIZE, "the size of a kernel table")
        return cls([[function(first, second) for second in candidates] for first in candidates])

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        return {"type": self.type, "values": self.values.to_json(reading)}

    def __repr__(self) -> str:
        return "Matrix({} × {})".format(*self.values.shape)


class Combination(Kernel):
    symbol: ClassVar[str]

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.kernels = tuple(kernels)
        if not self.kernels or not all(isinstance(part, Kernel) for part in self.kernels):
            raise InputError(f"a {self.type} takes a list of one or more kernels")
        self.depth = 1 + max(part.depth for part in self.kernels)
        self.size = sum(part.size for part in self.kernels)
        counts = [part.terms for part in self.kernels]
        self.terms = sum(counts) if isinstance(self, Sum) else math.prod(counts)
        limits.require_at_most(self.depth, limits.KERNEL_DEPTH, "the kernel's nesting")
        limits.require_at_most(self.size, limits.KERNEL_PARTS, "the kernel's number of parts")
        limits.require_at_most(
            self.terms, limits.KERNEL_TERMS, "the kernel's number of terms, multiplied out,"
        )

    def is_psd_by_theorem(self, dimension: int) -> bool:
        return all(isinstance(part, Matrix) or part.is_psd_by_theorem(dimension) for part in self.kernels)

    @property
    def is_rational(self) -> bool:
        return all(part.is_rational for part in self.kernels)

    @property
    def has_constant_diagonal(self) -> bool:
        return all(part.has_constant_diagonal for part in self.kernels)

    def leaves(self) -> Iterator[Kernel]:
        for part in self.kernels:
            yield from part.leaves()

    def moved(self, places: Sequence[int]) -> Kernel:
        return type(self)([part.moved(places) for part in self.kernels])

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        return {"type": self.type, "kernels": [part.to_dict(reading) for part in self.kernels]}

    def __repr__(self) -> str:
        return self.symbol.join(f"({part})" if isinstance(part, Sum) else repr(part) for part in self.kernels)


class Sum(Combination):
    """The sum of kernels, which `+` makes."""

    type = "sum"
    symbol = " + "


class Product(Combination):
    """The product of kernels, which `*` makes."""

    type = "product"
    symbol = " * "


NAMED: dict[str, type[Named]] = {
    kind.type: kind
    for kind in (Constant, RBF, Matern, RationalQuadratic, Periodic, ExpSineSquared, Polynomial, Tanimoto)
}


@cache
def matern_polynomial(order: int) -> tuple[Fraction, ...]:
    """The coefficients of P, lowest first, where the Matérn kernel with ν = order + ½ is P(z) e^−z."""
    return tuple(Fraction(math.comb(order, n) * 2**n, math.perm(2 * order, n)) for n in range(order + 1))


def per_column(values: tuple[Number, ...], count: int) -> tuple[Number, ...]:
    return values * count if len(values) == 1 else values


def _parts(operand: Any, kind: type[Combination]) -> tuple[Kernel, ...]:
    if isinstance(operand, kind):
        return operand.kernels
    return (operand if isinstance(operand, Kernel) else Constant(variance=operand),)


def _scalar(name: str, value: Any, limit: int | None = None) -> Number:
    with located(name):
        number = exact(value)
        if limit is not None and limit < number < math.inf:
            raise LimitError(f"{shorten(value)} is past the limit of {limit:,}")
    return number


def _vector(values: Any) -> tuple[Number, ...]:
    array = ExactArray.of(values)
    if len(array.shape) > 1:
        raise InputError("give a number or a flat list of numbers")
    return tuple(array.at(i) for i in range(len(array))) if array.shape else (array.at(),)
