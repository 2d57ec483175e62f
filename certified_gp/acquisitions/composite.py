"""A base for scores that are made from another, and have its direction, its scale and its words."""

from functools import cached_property
from typing import Any, ClassVar, Self

from certified_gp.acquisitions.score import Score
from certified_gp.acquisitions.tables import spelled
from certified_gp.numbers.exact.errors import InputError


class Composite(Score):
    """Its data are those of the `inner` score, and one more `field` that holds its own `keywords`."""

    field: ClassVar[str]

    def __init__(self, inner: Score, **keywords: Any) -> None:
        if inner.rest_of_batch is not None:
            raise InputError("batch: its outputs are weighted and constrained by sums and limits only")
        if not inner.is_complete:
            raise InputError("best: with constraints or weights there is no default, so give it")
        self.inner, self._keywords, self.minimize = inner, keywords, inner.minimize
        self.title, self.short_title, self.extensions = inner.title, inner.short_title, inner.extensions
        self.is_nonnegative, self.is_probability = inner.is_nonnegative, inner.is_probability
        self.channels, self.has_balls, self.cost = inner.channels, inner.has_balls, inner.cost
        self.is_checkable &= inner.is_checkable

    @cached_property
    def fits_doubles(self) -> bool:
        return self.inner.fits_doubles

    def details(self) -> list[str]:
        return self.inner.details()

    def keywords(self) -> dict[str, Any]:
        return self._keywords

    def fields(self) -> dict[str, Any]:
        return {**self.inner.fields(), self.field: self.keywords()}

    def stored(self) -> dict[str, Any]:
        return {**self.inner.stored(), self.field: spelled(self.keywords())}

    def replace(self, **changes: Any) -> Self:
        made = type(self)(self.inner.replace(**changes), **self.keywords())
        return made._if_all_kept({"inner", *self.keywords()}, "keywords")
