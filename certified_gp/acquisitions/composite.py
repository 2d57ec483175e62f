"""A base for scores that are made from another, and have its direction, its scale and its words."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from certified_gp.acquisitions.score import Channel, Score
from certified_gp.numbers.exact.errors import InputError


class Composite(Score):
    """Its data are those of the `inner` score, and one more `field` that holds its own keywords."""

    field: ClassVar[str]

    def __init__(self, inner: Score) -> None:
        self.inner, self.title, self.minimize = inner, inner.title, inner.minimize
        self.is_nonnegative, self.is_probability = inner.is_nonnegative, inner.is_probability
        if inner.rest_of_batch is not None:
            raise InputError("batch: its outputs are weighted and constrained by sums and limits only")
        self.has_balls, self.has_slopes, self.cost = inner.has_balls, inner.has_slopes, inner.cost

    def require_complete_inner(self) -> None:
        if not self.inner.is_complete:
            raise InputError("best: with constraints or weights there is no default, so give it")

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self.inner.channels

    @property
    def fits_doubles(self) -> bool:
        return self.inner.fits_doubles

    @property
    def short_title(self) -> str:
        return self.inner.short_title

    def details(self) -> list[str]:
        return self.inner.details()

    @property
    def extensions(self) -> tuple[str, ...]:
        return self.inner.extensions

    def keywords(self) -> dict[str, Any]:
        raise NotImplementedError

    def fields(self) -> dict[str, Any]:
        return {**self.inner.fields(), self.field: self.keywords()}

    def replace(self, **changes: Any) -> Self:
        return self.around(self.inner.replace(**changes), self.keywords())

    @classmethod
    def around(cls, inner: Score, keywords: Mapping[str, Any]) -> Self:
        return cls(inner, **keywords)
