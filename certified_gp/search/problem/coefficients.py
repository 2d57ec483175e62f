"""The exploration coefficients b_t. Only β_t = b_t² is ever needed, so b = √β stays exact."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal

from certified_gp.acquisitions.upper_confidence_bound import UCB, ScheduledBeta
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, Reading, exact, finite, stored_text


@dataclass(frozen=True)
class Coefficients:
    """`values` holds b or β, once or for each history length, or the δ of the GP-UCB schedule."""

    kind: Literal["b", "beta", "schedule"]
    values: Number | tuple[Number | None, ...] | None

    @classmethod
    def of(cls, given: Any) -> "Coefficients":
        if isinstance(given, Coefficients):
            return given
        if not isinstance(given, Mapping):
            return cls("b", _values(given))
        if set(given) == {"beta"}:
            return cls("beta", _values(given["beta"]))
        if given.get("schedule") == "gp-ucb" and set(given) <= {"schedule", "delta"}:
            return cls("schedule", exact(given.get("delta", "0.1")))
        raise InputError('give a number, a list, {"beta": ...} or {"schedule": "gp-ucb", "delta": ...}')

    def given_at(self, t: int) -> Number | None:
        return self.values[t] if isinstance(self.values, tuple) else self.values

    def rule(self, t: int, candidates: int, minimize: bool) -> UCB:
        """The acquisition at history length t, for a required coefficient of a validated problem."""
        given = self.given_at(t)
        if given is None:
            raise InputError(f"there is no coefficient for history length {t}")
        value = finite(given)
        if self.kind == "schedule":
            return UCB(beta=ScheduledBeta(candidates * (t + 1) ** 2 / (6 * value)), minimize=minimize)
        return _rule("beta" if self.kind == "beta" else "kappa", value, minimize)

    def to_json(self, reading: Reading = Reading.EXACT) -> Any:
        def text(value: Number | None) -> str | None:
            return None if value is None else stored_text(value, reading)

        values = [text(v) for v in self.values] if isinstance(self.values, tuple) else text(self.values)
        if self.kind == "schedule":
            return {"schedule": "gp-ucb", "delta": values}
        return {"beta": values} if self.kind == "beta" else values


@lru_cache(maxsize=4)
def _rule(name: str, value: Fraction, minimize: bool) -> UCB:
    """One for all steps, since it keeps its bounds on b."""
    return UCB(**{name: value}, minimize=minimize)


def _values(given: Any) -> Number | tuple[Number | None, ...] | None:
    if isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) == 1:
        return tuple(None if value is None else exact(value) for value in given)
    return None if given is None else exact(given)
