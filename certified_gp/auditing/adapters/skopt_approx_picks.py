"""How scikit-optimize made a pick, where it did not store that. The evidence is the library's own scores.

It takes the best of many random points, and by default climbs from there with L-BFGS. So under the rule that
made it, a pick is beaten by hardly any random point, and the same climb leaves it where it is.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from certified_gp.auditing.adapters.common import caught_warnings, doubles
from certified_gp.auditing.rule import Rule
from certified_gp.numbers.exact.arrays import Floats

_NAMES = {"ucb": "LCB", "ei": "EI", "pi": "PI"}
_UNLIKELY = 1e-6
# Distances are in the library's inputs, which lie in the unit cube.
_STILL, _FAR = 1e-3, 1e-2
_STARTS = 3


def _arguments(model: Any, rule: Rule) -> dict[str, Any]:
    return {
        "model": model,
        "y_opt": rule.approx("best"),
        "acq_func": _NAMES[rule.score.type],
        "acq_func_kwargs": {"kappa": rule.approx("kappa"), "xi": rule.approx("xi")},
    }


def scores_of(model: Any, rule: Rule, points: Floats) -> Floats:
    """The library's own, with larger ones better."""
    from skopt.acquisition import _gaussian_acquisition

    with caught_warnings():
        return -doubles(_gaussian_acquisition(points, **_arguments(model, rule)))


class ApproxSearch:
    """The library's search on one model. It drew `drawn` random points, from the same law as `rivals`."""

    RIVALS = 1000

    def __init__(
        self, model: Any, space: Any, rivals: Callable[[], Floats], drawn: int, climbs: bool
    ) -> None:
        from skopt.utils import has_gradients

        self.model, self._space, self._rivals, self._drawn = model, space, rivals, drawn
        self._climbs = climbs and has_gradients(model)

    @cached_property
    def _at_rivals(self) -> Any:
        """A stand-in for the model, so that all rules share one prediction."""
        moments = self.model.predict(self._rivals(), return_std=True)
        return SimpleNamespace(predict=lambda *points, **options: moments)

    def _rival_scores(self, rule: Rule) -> Floats:
        return scores_of(self._at_rivals, rule, self._rivals())

    def _beaten(self, rule: Rule, pick: Floats) -> int:
        score = scores_of(self.model, rule, pick[None])[0]
        return int((self._rival_scores(rule) > score + 1e-9 * abs(score)).sum())

    def is_outranked(self, rule: Rule, pick: Floats) -> bool:
        """That k rivals beat all the drawn points has a chance of at most (rivals / all points)^k."""
        return bool((self.RIVALS / (self.RIVALS + self._drawn)) ** self._beaten(rule, pick) < _UNLIKELY)

    def may_have_picked(self, rule: Rule, pick: Floats) -> bool:
        """Rounding moves a pick off its summit, so the climb is evidence only where nothing is rounded."""
        return not self.is_outranked(rule, pick) and not (
            self._space.is_real and self._drift(rule, pick) > _FAR
        )

    def proposal(self, rule: Rule) -> Floats:
        """About what the library's search gives, before rounding."""
        starts = self._rivals()[np.argsort(-self._rival_scores(rule))[:_STARTS]]
        ends = np.array([self._climb(rule, start, rounded_too=True) for start in starts])
        best: Floats = ends[scores_of(self.model, rule, ends).argmax()]
        return best

    def likeliest(self, rules: list[Rule], pick: Floats, previous: str = "") -> Rule:
        """Of gp_hedge's rules, with the others that fit as its alternatives.

        The hedge's odds change slowly, so among those that fit, the `previous` winner's kind comes first.
        """
        if len(rules) == 1:
            return rules[0]
        ranked = [rule for rule in rules if not self.is_outranked(rule, pick)] or rules
        drifts = [self._drift(rule, pick) if len(ranked) > 1 else 0 for rule in ranked]
        near = max(_STILL, 3 * min(drifts))
        fitting = [rule for rule, drift in zip(ranked, drifts, strict=True) if drift <= near]
        best, *others = sorted(
            fitting, key=lambda rule: (self._beaten(rule, pick), rule.score.type != previous)
        )
        return replace(best, name="inferred for gp_hedge", alternatives=tuple(others))

    def _drift(self, rule: Rule, pick: Floats) -> float:
        return float(np.abs(self._climb(rule, pick, rounded_too=False) - pick).max())

    def _climb(self, rule: Rule, start: Floats, rounded_too: bool) -> Floats:
        from scipy.optimize import fmin_l_bfgs_b
        from skopt.acquisition import gaussian_acquisition_1D

        dimensions = self._space.dimensions
        is_real = [type(each).__name__ == "Real" for each in dimensions]
        free = np.repeat(is_real, [each.transformed_size for each in dimensions]) | rounded_too
        if not self._climbs or not free.any():
            return start
        bounds = np.where(free[:, None], self._space.transformed_bounds, start[:, None])
        arguments = tuple(_arguments(self.model, rule).values())
        end: Floats = fmin_l_bfgs_b(
            gaussian_acquisition_1D, start, args=arguments, bounds=bounds, maxiter=20
        )[0]
        return end
