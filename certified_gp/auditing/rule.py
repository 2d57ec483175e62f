"""The score by which a library picked, with what the library says about it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from certified_gp.acquisitions.registry import composed
from certified_gp.acquisitions.score import Score
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import nearest_float


@dataclass(frozen=True, eq=False)
class Rule:
    """The `score` is in the user's units of y, and its outputs are numbered as a snapshot's surrogates are.

    `log_scores` says that the library's scores are logarithms. `name` is what the library calls the rule.
    `alternatives` are other rules that may have made the pick instead; a verdict stands only if they give it
    too.
    """

    score: Score
    name: str = ""
    log_scores: bool = False
    alternatives: tuple["Rule", ...] = ()

    def __post_init__(self) -> None:
        for name, value in self.score.fields().items():
            if isinstance(value, float):
                wanted = "a Fraction, which is exact" if math.isfinite(value) else "a finite number"
                raise InputError(f"{name}: give {wanted}")
        if self.log_scores and not self.score.is_nonnegative:
            raise InputError(f"the {self.score.title} can be negative, so it has no logarithmic form")

    def approx(self, name: str) -> float:
        """A parameter as a library takes it, or 0 if the score has none of that name."""
        return nearest_float(self.score.fields().get(name) or 0)

    def changed(self, **fields: Any) -> "Rule":
        """With other values for some of the score's fields."""
        own = self.score.fields()
        if all(own.get(name) == value for name, value in fields.items()):
            return self
        return replace(self, score=self.score.replace(**fields))

    def within(self, fields: Mapping[str, Any]) -> "Rule":
        """With the score inside the composites that these fields describe, or their "score" in its place."""
        return replace(self, score=fields.get("score") or composed(self.score, fields))

    @property
    def remark(self) -> str:
        """What the library's name for the rule adds to its title."""
        title = self.score.short_title
        return "" if self.name == title else self.name.removeprefix(f"{title} ").strip("()")
