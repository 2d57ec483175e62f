"""Forward differentiation, so that the proof differentiates the very equations that EP runs."""

from dataclasses import dataclass

from certified_gp.pesc.equations import Number


@dataclass(slots=True)
class Dual:
    """A value and its partial derivatives by direction. An absent direction is exactly 0."""

    value: Number
    partials: dict[int, Number]

    def chain(self, value: Number, derivative: Number) -> "Dual":
        """g(self), given g and g' at `self.value`."""
        return Dual(value, {key: derivative * each for key, each in self.partials.items()})

    def sqrt(self) -> "Dual":
        root = self.value.sqrt()
        return self.chain(root, 1 / (2 * root))

    def __neg__(self) -> "Dual":
        return Dual(-self.value, {key: -each for key, each in self.partials.items()})

    def __add__(self, other: Number) -> "Dual":
        if not isinstance(other, Dual):
            return Dual(self.value + other, self.partials)
        partials = dict(self.partials)
        for key, each in other.partials.items():
            partials[key] = partials[key] + each if key in partials else each
        return Dual(self.value + other.value, partials)

    __radd__ = __add__

    def __sub__(self, other: Number) -> "Dual":
        return self.__add__(-other)

    def __rsub__(self, other: Number) -> "Dual":
        return (-self).__add__(other)

    def __mul__(self, other: Number) -> "Dual":
        if not isinstance(other, Dual):
            return self.chain(self.value * other, other)
        return self.chain(self.value * other.value, other.value) + other.chain(0, self.value)

    __rmul__ = __mul__

    def __truediv__(self, other: Number) -> "Dual":
        if not isinstance(other, Dual):
            return Dual(self.value / other, {key: each / other for key, each in self.partials.items()})
        return other.__rtruediv__(1) * self

    def __rtruediv__(self, other: Number) -> "Dual":
        quotient = other / self.value
        return self.chain(quotient, -quotient / self.value)
