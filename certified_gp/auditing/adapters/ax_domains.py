"""The points that Ax could pick for a trial, in its model's inputs."""

import itertools
import math
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any

import numpy as np

from certified_gp.auditing.adapters.ax_trials import AxTrial
from certified_gp.auditing.adapters.common import UnsupportedModelError, doubles, unsupported
from certified_gp.auditing.adapters.spaces import category_of, range_of, with_implied
from certified_gp.domains.domain import PointList, Source, Space
from certified_gp.domains.parameters import Category, Parameter, Parameters, Range, labels_of, placed
from certified_gp.domains.restrictions import Condition, Restrictions, Term
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Mask
from certified_gp.numbers.exact.errors import InputError

_MOST_LISTED = 100_000
# Ax lets a point break a constraint by this much.
_SLACK = 1e-8
_STEP = "step"


class AxDomain:
    """`stated` are the caller's `fixed_parameters`. Ax does not store them, though a watcher sees them."""

    def __init__(self, trial: AxTrial, stated: Mapping[str, Any] | None) -> None:
        self.trial = trial
        self.source: Source = "read" if stated is not None or trial.is_watched else "assumed"
        for name, value in (stated or {}).items():
            if name not in trial.parameters or not _is_same(trial.parameters[name], value):
                raise InputError(f"fixed_parameters: the latest trial does not have {name} = {value}")
        self.config = trial.config(stated)
        self.fixed = set(self.config.fixed_features or ())

    @cached_property
    def parameters(self) -> Parameters:
        """Each parameter is varied in turn, to see which inputs it sets and to what."""
        trial, pick = self.trial, self.trial.parameters
        if trial.search_space.is_hierarchical:
            raise UnsupportedModelError(
                "a hierarchical search space is not supported; give a list of candidates"
            )
        found: dict[int, Parameter] = {}
        for name, parameter in trial.search_space.tunable_parameters.items():
            values = [parameter.lower, parameter.upper] if hasattr(parameter, "lower") else parameter.values
            rows = trial.inputs([{**pick, name: value} for value in values])
            columns = np.flatnonzero(np.ptp(rows, axis=0))
            if self.fixed.issuperset(columns):
                found[columns[0]] = category_of(name, [pick[name]], trial.pick[columns])
                continue
            if self.source == "assumed" and (_is_round(parameter, pick[name]) or self._has_filtered(columns)):
                raise InputError(
                    f"{name} = {pick[name]} looks fixed, and Ax does not store what was fixed. Give the "
                    "audit the same fixed_parameters as get_next_trials(), or {} if there were none"
                )
            found[columns[0]] = _parameter(parameter, values, rows[:, columns])
        return tuple(found[column] for column in sorted(found))

    @cached_property
    def inputs(self) -> Parameters:
        """If trials end after different numbers of steps, Ax adds that input, and holds it at its largest."""
        names, pick = self.trial.adapter.parameters, self.trial.pick
        added = {column: pick[column] for column in self.fixed if names[column] == _STEP}
        is_own = _STEP in self.trial.search_space.parameters
        return with_implied(self.parameters, {} if is_own else added) or ()

    def _has_filtered(self, columns: Any) -> bool:
        """Ax leaves out of its baseline the observations that differ in a fixed parameter, if any remain."""
        held, pick = self.trial.held, self.trial.pick
        if held.X_observed is None:
            return False
        seen = doubles(held.surrogate.Xs[0])
        seen = seen[self._is_inside(seen)]
        return bool(
            _close(doubles(held.X_observed)[:, columns], pick[columns]).all()
            and not _close(seen[:, columns], pick[columns]).all()
        )

    @cached_property
    def tried(self) -> list[Mapping[str, Any]]:
        """Ax repeats no trial, unless that one failed."""
        trial = self.trial
        return [
            arm.parameters
            for index, earlier in trial.strategy.experiment.trials.items()
            if index < trial.index and not earlier.status.is_failed
            for arm in earlier.arms
            if arm.parameters != trial.parameters and trial.search_space.check_membership(arm.parameters)
        ]

    def space(self) -> Space:
        """A search over a continuous parameter comes back to a tried point only at its bounds."""
        ends = {a.name: (a.low, a.high) for a in self.parameters if isinstance(a, Range) and a.step is None}
        excluded = tuple(
            tuple(point[each.name] for each in self.parameters)
            for point in self.tried
            if all(point[name] in both for name, both in ends.items())
        )
        constraints = self.trial.search_space.parameter_constraints
        source = "enclosing" if any(map(self._hangs_on_rounding, constraints)) else self.source
        conditions = tuple(map(self._condition, constraints))
        return Space.of([self.inputs], source, Restrictions(conditions, excluded))

    def _condition(self, constraint: Any) -> Condition:
        """Its numbers mean the decimals that they print as, since the user wrote them as text."""
        terms: dict[int, Term] = {}
        positions = {each.name: position for position, each in enumerate(self.parameters)}
        for name, weight in constraint.constraint_dict.items():
            each, factor = self.parameters[positions[name]], Fraction(str(weight))
            labels = each.labels if isinstance(each, Category) else ()
            terms[positions[name]] = tuple(factor * Fraction(str(label)) for label in labels) or factor
        bound = Fraction(str(constraint.bound))
        if self._hangs_on_rounding(constraint):
            return Condition(terms, bound + Fraction(str(_SLACK)) * (1 + abs(bound)))
        return Condition(terms, bound, constraint.is_equality)

    def _hangs_on_rounding(self, constraint: Any) -> bool:
        """Ax tests discrete values in floats and with no slack, so that 0.1 + 0.2 ≤ 0.3 fails."""
        summed = [each for each in self.parameters if each.name in constraint.constraint_dict]
        if not 1 < (count := math.prod(each.count for each in summed)) < math.inf:
            return False
        weights = [constraint.constraint_dict[each.name] for each in summed]
        labels = [label for each in summed if isinstance(each, Category) for label in each.labels]
        if all(Fraction(str(number)) == number for number in (*weights, *labels)):
            return False
        if count > _MOST_LISTED:
            return True
        terms = (
            weight * np.array(labels_of(each), float) for weight, each in zip(weights, summed, strict=True)
        )
        gaps = np.abs(reduce(np.add.outer, terms) - constraint.bound)
        return bool(gaps.min() <= _SLACK * (1 + abs(constraint.bound)))

    def allows(self, points: Floats) -> Mask:
        fixed, tried = sorted(self.fixed), set(map(tuple, self.trial.inputs(self.tried).round(10).tolist()))
        is_new = np.array([tuple(row) not in tried for row in points.round(10).tolist()])
        allowed: Mask = self._is_inside(points) & _close(points[:, fixed], self.trial.pick[fixed]) & is_new
        return allowed & self._passes_filter(points)

    def _passes_filter(self, points: Floats) -> Mask:
        """A constraint on discrete values alone gets no slack. The sum is rounded as BoTorch's filter is."""
        import torch

        passes = np.ones(len(points), dtype=bool)
        discrete = self.fixed.union(self.trial.held.search_space_digest.discrete_choices)
        for row, bound in zip(*self.config.linear_constraints or ((), ()), strict=True):
            columns = row.nonzero().ravel()
            if discrete.issuperset(columns.tolist()) and not self.fixed.issuperset(columns.tolist()):
                sums = (torch.tensor(points).to(row)[:, columns] * row[columns]).sum(dim=-1)
                passes &= (sums <= bound).cpu().numpy()
        return passes

    def _is_inside(self, points: Floats) -> Mask:
        low, high = np.array(self.trial.held.search_space_digest.bounds, dtype=float).T
        room = 1e-12 * np.maximum(abs(low), abs(high))
        excess = [low - room - points, points - high - room]
        for rows, fold in (
            (self.config.linear_constraints, np.positive),
            (self.config.equality_constraints, np.abs),
        ):
            if rows is not None:
                excess.append(fold(points @ doubles(rows[0]).T - doubles(rows[1]).ravel()) - _SLACK)
        inside: Mask = np.hstack(excess).max(axis=1) <= 0
        return inside

    def pool(self) -> PointList | None:
        """Where the parameters have few enough combinations, those that Ax could pick."""
        if math.prod(each.count for each in self.inputs) > _MOST_LISTED:
            return None
        levels = [self._levels(each, columns) for each, columns in placed(self.inputs)]
        points = np.array([np.concatenate(row) for row in itertools.product(*levels)])
        points[is_pick := _close(points, self.trial.pick)] = self.trial.pick
        return PointList((ExactArray(points[self.allows(points) | is_pick]),), source=self.source)

    def _levels(self, each: Parameter, columns: slice) -> Floats:
        if isinstance(each, Category):
            return each.reads.nearest
        points = [{**self.trial.parameters, each.name: value} for value in labels_of(each)]
        return self.trial.inputs(points)[:, columns]


def _close(points: Floats, point: Floats) -> Mask:
    """A float may have been rounded on its way through Ax's transforms."""
    return np.asarray(np.isclose(points, point, rtol=1e-12, atol=1e-14).all(axis=1))


def _is_same(picked: Any, value: Any) -> bool:
    return bool(picked == value) or (isinstance(value, float) and math.isclose(picked, value))


def _parameter(theirs: Any, values: Any, reads: Floats) -> Parameter:
    if not hasattr(theirs, "lower"):
        return category_of(theirs.name, values, reads)
    if theirs.logit_scale or theirs.digits is not None:
        advice = f"{theirs.name} has a logit scale or rounds its digits, so give a list of candidates"
        raise unsupported("parameter", theirs, advice)
    return range_of(theirs.name, values, reads, theirs.log_scale, 1 if theirs.python_type is int else None)


def _is_round(parameter: Any, value: Any) -> bool:
    """A continuous optimiser does not stop at a short decimal, other than a bound."""
    if not hasattr(parameter, "lower") or parameter.python_type is not float:
        return False
    margin = 1e-6 * (parameter.upper - parameter.lower)
    is_inside = parameter.lower + margin < value < parameter.upper - margin
    return is_inside and math.isclose(value, float(f"{value:.6g}"), rel_tol=1e-14)
