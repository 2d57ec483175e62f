"""The data of a sampled score, its words, and how it answers as a `Score`."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np

from certified_gp.acquisitions.cells import BY_DRAWS, BY_VERTICES, Ceiling, Vertices
from certified_gp.acquisitions.expected_improvement import EI
from certified_gp.acquisitions.sampled import ceilings
from certified_gp.acquisitions.sampled.evaluation import STORED_BOXES, from_loadings, from_samples
from certified_gp.acquisitions.sampled.samples import loadings_of, strips
from certified_gp.acquisitions.score import (
    FEW_POINTS,
    ZERO,
    ApproxMarginal,
    Channel,
    Marginal,
    Score,
    Slopes,
    combined,
    combined_variance,
)
from certified_gp.acquisitions.tables import number, numbers, rows_of, spelled, table, tables
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import brief, counted, each_of, nearest_float, shorten

_SMOOTHED = {"tau", "fat", "tau_max", "limits", "eta", "fat_limits", "anchors", "jitter"}
_GAINS, _RIVALS = {*_SMOOTHED, "objectives", "floor"}, {"anchors_compete", "pending"}
# For each utility, its title, its short title, and the keywords that go with it.
_UTILITIES = {
    "improvement": ("expected improvement", "EI", {*_GAINS, *_RIVALS, "best", "xi", "fallback"}),
    "hypervolume": ("expected hypervolume improvement", "EHVI", {*_GAINS, "lower", "lengths"}),
    "feasibility": ("probability of feasibility", "probability of feasibility", _SMOOTHED | _RIVALS),
    "ucb": ("upper confidence bound", "UCB", {"objectives", "spread", "pending"}),
    "value": ("mean", "mean", {"objectives", "pending"}),
}
_ENTRIES_PER_WORK = 400
_RANGE = 2**140
_MOST_CONVEX_CHANNELS = 4


class Sampled(Score):
    """The mean over stored `draws` of a `utility` of joint samples, as in qLogEI, qLogNEI or qLogNEHVI.

    Each row of `sums` has a weight for each output, and makes a *channel*: a sum that is sampled as one
    Gaussian. By default each output is a channel. `draws` has a table for each channel, with a row of standard
    normals for each draw. Its columns are for the `anchors`, then the point that is scored, and then the
    `pending` points. Both of these have a table of points for each output, as its kernel reads them. `jitter`
    is added to the anchors' variances. With `batch` = q, the first q − 1 pending points were chosen together
    with the point.

    A row of `objectives` or `limits` has a weight for each channel, and then a constant. A limit is met where
    it is at most 0, and multiplies a draw's term by a smooth step of width `eta`, which is the logistic
    function or, with `fat_limits`, has fat tails. A gain g counts as max(g, `floor`) or, with a `tau`, as a
    softplus of that width, to which `fat` adds a tail. `tau_max` smooths maxima and minima.

    | `utility` | a draw's term |
    |---|---|
    | "improvement" | the gain over `best` + `xi`, or else over the best anchor that meets the limits, where any other anchor counts as `fallback` |
    | "hypervolume" | the volume that the objectives dominate in the boxes with these `lower` corners and `lengths`. Both have one row, or one for each draw |
    | "feasibility" | 1 |
    | "ucb" | the mean of the samples, plus `spread` times this sample's distance from it |
    | "value" | the objective |

    The largest term among the point and the pending points counts. With `anchors_compete`, so do those of the
    anchors. proofs/sampled.md has the formulas.
    """  # noqa: E501

    type = "sampled"
    is_checkable = True

    def __init__(
        self,
        utility: str = "improvement",
        *,
        draws: Any,
        sums: Any = None,
        objectives: Any = None,
        limits: Any = None,
        eta: Any = None,
        fat_limits: Sequence[bool] | None = None,
        anchors: Any = None,
        jitter: Any = None,
        pending: Any = None,
        batch: int = 1,
        best: Any = None,
        xi: Any = 0,
        fallback: Any = None,
        anchors_compete: bool = False,
        tau: Any = 0,
        fat: bool = False,
        floor: Any = 0,
        tau_max: Any = 0,
        lower: Any = None,
        lengths: Any = None,
        spread: Any = 0,
        minimize: bool = False,
    ) -> None:
        if not isinstance(utility, str) or utility not in _UTILITIES:
            raise InputError(f"utility: {shorten(utility)} is not one of {', '.join(_UTILITIES)}")
        self.utility, self.minimize, self.sign = utility, bool(minimize), -1 if minimize else 1
        self.is_nonnegative = utility not in ("ucb", "value")
        self._anchors, self._pending = tables("anchors", anchors), tables("pending", pending)
        self.draws = tables("draws", draws)
        if not (count := len(self.draws)):
            raise InputError("draws: give a table for each channel")
        self.sums = rows_of("sums", np.eye(count) if sums is None else sums)
        first = np.eye(1, count + 1) if objectives is None and utility != "feasibility" else objectives
        self.objectives = rows_of("objectives", first, count + 1)
        self.limits = rows_of("limits", limits, count + 1)
        self.eta = numbers("eta", [] if eta is None else eta, len(self.limits))
        self.fat_limits = [False] * len(self.limits) if fat_limits is None else list(map(bool, fat_limits))
        self.jitter = numbers("jitter", 0 if jitter is None else jitter, count)
        self.floors = numbers("floor", floor, len(self.objectives))
        [self.tau], [self.tau_max] = numbers("tau", tau, 1), numbers("tau_max", tau_max, 1)
        [self.spread] = numbers("spread", spread, 1)
        self.best = None if best is None else number("best", best)
        self.fallback = None if fallback is None else number("fallback", fallback)
        self.xi, self.batch, self.fat = number("xi", xi), batch, bool(fat)
        self.anchors_compete = bool(anchors_compete)
        self.lower = None if lower is None else table("lower", lower)
        self.lengths = None if lengths is None else table("lengths", lengths, infinite=True)
        self.draw_count, self.positions = len(self.draws[0]), 1 + sum(map(len, self._pending[:1]))
        self.is_noisy = utility == "improvement" and self.best is None and bool(self._anchors)
        self.is_complete = utility != "improvement" or self.is_noisy or self.best is not None
        self._require_consistent()
        self.box_count = 1 if self.lower is None else self.lower.shape[1] // len(self.objectives)
        self.entries = self.draw_count * self.positions * self.box_count
        self.cost = self.entries * (len(self.objectives) + len(self.limits)) / _ENTRIES_PER_WORK
        self.channels = tuple(map(self._channel, self.sums, self.jitter))
        leading = sorted(range(count), key=lambda c: not any(row[c] for row in self.objectives))
        self.outputs = tuple(j for c in leading for j in self.channels[c].weights)
        prefix = "Monte Carlo " + "noisy " * self.is_noisy
        prefix += "constrained " * bool(self.limits and self.objectives)
        suffix = f" of a batch of {self.batch}" * (self.batch > 1)
        self.rest_of_batch = self._pending[0].take(np.s_[: batch - 1]) if batch > 1 else None
        self.title, self.short_title = (prefix + name + suffix for name in _UTILITIES[utility][:2])

    def _channel(self, row: list[Fraction], jitter: Fraction) -> Channel:
        weights = {j: a for j, a in enumerate(row) if a}
        anchors, pending = ({j: own[j] for j in weights if own} for own in (self._anchors, self._pending))
        return Channel(weights, anchors, pending, jitter)

    def _require_consistent(self) -> None:
        usable = {"utility", "draws", "sums", "batch", *_UTILITIES[self.utility][2]}
        for name in self._keywords().keys() - usable:
            raise InputError(f'{name}: it does not go with the utility "{self.utility}"')
        columns = sum(map(len, self._anchors[:1])) + self.positions
        if any(each.shape != (self.draw_count, columns) for each in self.draws):
            raise InputError(
                f"draws: give each channel equally many rows, with {counted(columns, 'number')} in each"
            )
        used = np.array([[bool(a) for a in row] for row in self.sums])
        if len(used) != len(self.draws) or not used.any(axis=1).all() or used.sum(axis=0).max() > 1:
            raise InputError(
                "sums: give a row that is not 0 for each table of draws, and use no output twice"
            )
        for name, points in (("anchors", self._anchors), ("pending", self._pending)):
            if points and list(map(len, points)) != [len(points[0])] * used.shape[1]:
                raise InputError(f"{name}: give equally many points for {each_of(used.shape[1], 'output')}")
        is_volume, count = self.utility == "hypervolume", len(self.objectives)
        faults = {
            "batch: give a whole number, from 1 to one more than the pending points": (
                type(self.batch) is not int or not 1 <= self.batch <= self.positions
            ),
            "objectives: give one row, or one for each objective of a hypervolume": (
                not count if is_volume else count != (self.utility != "feasibility")
            ),
            "objectives: each needs a weight that is not 0": not all(any(r[:-1]) for r in self.objectives),
            "limits: the probability of feasibility needs one": not (count or self.limits),
            "eta: give numbers above 0": not all(self.eta),
            "fat_limits: give one for each limit": len(self.fat_limits) != len(self.limits),
            "floor: it goes with a hinge, which has no tau": self.tau and any(self.floors),
            "fallback: it goes with anchors and no best": self.fallback is not None and not self.is_noisy,
            "anchors_compete: it needs anchors and a best, and no tau_max": (
                self.anchors_compete and (self.is_noisy or self.tau_max or not self._anchors)
            ),
            "lower and lengths: give both one row, or one for each draw, with an entry for each box and "
            "objective. No length is negative": is_volume and not self._has_boxes(),
        }
        for message in (message for message, is_broken in faults.items() if is_broken):
            raise InputError(message)

    def _has_boxes(self) -> bool:
        if self.lower is None or self.lengths is None or self.lengths.first_negative() is not None:
            return False
        rows, columns = self.lower.shape
        fits = rows in (1, self.draw_count) and not columns % max(len(self.objectives), 1)
        return fits and self.lower.shape == self.lengths.shape

    def with_batch(self, others: Mapping[int, ExactArray]) -> Self:
        pending = [
            ExactArray.joined([others[j], own.take(np.s_[self.batch - 1 :])]) if j in others else own
            for j, own in enumerate(self._pending)
        ]
        return self.replace(pending=pending)

    def given(self, observed: Iterable[Fraction], prior_means: ExactArray) -> Self:
        if self.is_complete:
            return self
        if self.limits or self.channels[0].weights != {0: 1} or self.objectives != [[1, 0]]:
            raise InputError("best: with constraints or weights there is no default, so give it")
        return self.replace(best=EI(minimize=self.minimize).given(observed, prior_means).best)

    # In doubles.

    @cached_property
    def rows(self) -> list[Floats]:
        """For each channel, what each loading is multiplied by in each draw."""
        return [np.vstack([np.ones(self.draw_count), each.nearest.T]) for each in self.draws]

    @cached_property
    def boxes(self) -> Floats | None:
        """With the axes: lower corner or length, objective, box, and draw."""
        if self.lower is None or self.lengths is None:
            return None
        both = np.array([self.lower.nearest, self.lengths.nearest])
        return both.reshape(2, len(self.lower), self.box_count, -1).transpose(0, 3, 2, 1).copy()

    @cached_property
    def largest_offset(self) -> float:
        """The most by which a factor can exceed the size of its sample."""
        corners = 0 if self.boxes is None else float(np.abs(self.boxes[0]).max())
        return corners + nearest_float(self.tau + max(self.floors, default=ZERO))

    @cached_property
    def fits_doubles(self) -> bool:
        weights = [a for row in (*self.objectives, *self.limits) for a in row[:-1]]
        factors = [*weights, *(a for row in self.sums for a in row), *self.eta, self.tau, self.tau_max]
        largest = max(self.largest_offset, *(float(np.abs(each).max()) for each in self.rows))
        lengths = [] if self.lengths is None or self.fat or not self.tau else self.lengths.distinct()
        return (
            all(not a or 1 / _RANGE <= abs(a) <= _RANGE for a in (*factors, self.spread))
            and largest <= _RANGE
            and self.tau_max <= 1
            and not any(0 < length < self.tau / 2**90 for length in lengths)
        )

    @np.errstate(all="ignore")
    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        loadings = [loadings_of(channel, marginals) for channel in self.channels]
        if not self.fits_doubles:
            return np.full(loadings[0].shape[1], side * np.inf)
        return from_loadings(self, marginals, side).heights(loadings, rough=loadings[0].shape[1] > FEW_POINTS)

    @cached_property
    def weights(self) -> Mapping[int, Fraction]:
        """Those of the outputs in the first objective."""
        if not self.objectives:
            return {self.outputs[0]: Fraction(1)}
        each = zip(self.objectives[0], self.channels, strict=False)
        return {j: c * a for c, channel in each for j, a in channel.weights.items()}

    def offset(self, origins: Mapping[int, Fraction]) -> Fraction:
        return self.sign * combined(self.weights, origins)

    def prior_variance(self, variances: Mapping[int, Any]) -> Any:
        return combined_variance(self.weights, variances)

    # Over cells.

    @cached_property
    def ceiling_outputs(self) -> tuple[int, ...]:
        return self.outputs if self.positions == 1 else ()

    def ceiling_marks(self, target: float) -> tuple[int, ...]:
        has_one_objective = self.boxes is None and self.objectives
        if not has_one_objective or sum(map(bool, self.objectives[0][:-1])) > _MOST_CONVEX_CHANNELS:
            return (BY_DRAWS,)
        return (BY_VERTICES, BY_DRAWS) if self.limits else (BY_VERTICES,)

    @np.errstate(all="ignore")
    def ceiling(self, vertices: Mapping[int, Vertices], mark: int) -> Ceiling:
        evaluation = from_loadings(self, vertices, 1)
        if mark == BY_VERTICES and mark in self.ceiling_marks(0):
            return Ceiling(ceilings.by_vertices(evaluation, vertices))
        return Ceiling(ceilings.by_draws(evaluation, vertices), for_each_cell=True)

    # Guesses.

    @np.errstate(all="ignore")
    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        """Smooth maxima and minima are taken as hard ones."""
        leads = [marginals[channel.lead] for channel in self.channels]
        loadings = [np.asarray(lead.loadings) for lead in leads]
        anchors = self._samples([np.asarray(lead.anchor_loadings) for lead in leads])
        evaluation = from_samples(self, {j: marginals[j].origin for j in self.outputs}, anchors)
        heights, slopes = np.empty(len(loadings[0])), np.empty((len(leads), *loadings[0].shape))
        for strip in strips(len(heights), self.entries):
            values = evaluation.approx_forms(self._samples([own[strip] for own in loadings]))
            heights[strip] = evaluation.approx_heights(values, rough=True)
            if leads[0].wants_slopes:
                by_samples = zip(evaluation.approx_slopes(values), self.rows, strict=True)
                slopes[:, strip] = [by_sample @ rows.T for by_sample, rows in by_samples]
        each = zip(self.channels, slopes, strict=True)
        return heights, {channel.lead: (own[..., :1], own[..., 1:]) for channel, own in each}

    def _samples(self, loadings: Sequence[Floats]) -> Floats:
        """From each channel's plain loadings. The last axis, of their columns, becomes that of the draws."""
        each = zip(loadings, self.rows, strict=True)
        samples = np.array([np.dot(own.reshape(-1, len(rows)), rows) for own, rows in each])
        return samples.reshape(len(loadings), *loadings[0].shape[:-1], self.draw_count)

    @np.errstate(all="ignore")
    def approx_of_samples(self, samples: Floats, anchor_samples: Floats | None = None) -> Floats:
        """Plain heights. The axes are channel, point, position and draw, or channel, anchor and draw."""
        evaluation = from_samples(self, dict.fromkeys(self.outputs, ZERO), np.asarray(anchor_samples))
        return evaluation.approx_heights(evaluation.approx_forms(np.asarray(samples)), rough=False)

    # In words.

    def details(self) -> list[str]:
        parts, clauses = [f"the library's {counted(self.draw_count, 'stored draw')}"], []
        if self.utility == "improvement":
            best = "the best observation" if self.best is None else brief(self.best, 9)
            best = "the best baseline point of the same sample" if self.is_noisy else best
            clauses.append(EI(xi=self.xi, minimize=self.minimize).improvement_over(best))
        if self.boxes is not None:
            clauses.append(STORED_BOXES)
        counts = {
            "baseline point": sum(map(len, self._anchors[:1])),
            "pending point": self.positions - self.batch,
            "outcome constraint": len(self.limits),
        }
        parts += [counted(count, name) for name, count in counts.items() if count]
        return [*clauses, ", ".join(parts + [f"τ = {brief(self.tau)}"] * bool(self.tau))]

    def role(self, output: int) -> str:
        uses = [
            name
            for name, rows in (("the objective", self.objectives), ("a constraint", self.limits))
            if any(row[c] for row in rows for c, each in enumerate(self.channels) if output in each.weights)
        ]
        return "sampled for " + " and ".join(uses) if uses else "not read by the score"

    # As data.

    def _keywords(self) -> dict[str, Any]:
        """Those that are not at their default of nothing."""
        rows = {name: getattr(self, name) for name in ("sums", "objectives", "limits", "eta")}
        rows |= {name: own for name, own in (("jitter", self.jitter), ("floor", self.floors)) if any(own)}
        plain = ("utility", "draws", "fat_limits", "xi", "anchors_compete", "tau", "fat", "tau_max", "spread")
        found = {name: getattr(self, name) for name in plain}
        found |= {"anchors": self._anchors, "pending": self._pending, "batch": self.batch != 1 and self.batch}
        found = {name: value for name, value in found.items() if value}
        found |= {name: ExactArray.of(np.array(own, dtype=object)) for name, own in rows.items() if own}
        optional = ("best", "fallback", "lower", "lengths")
        return found | {name: value for name in optional if (value := getattr(self, name)) is not None}

    def fields(self) -> dict[str, Any]:
        return {"type": self.type, "minimize": self.minimize, "sampled": self._keywords()}

    def stored(self) -> dict[str, Any]:
        return {"type": self.type, **{name: spelled(value) for name, value in self._keywords().items()}}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        others = {name: value for name, value in fields.items() if name != "sampled"}
        return cls(**{**fields.get("sampled", {}), **others})
