"""The rules about the maximum over a box, as numbered in proofs/boxes.md."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache, partial
from typing import Any

from .box_ceiling import NOTHING, Batch, Ceiling
from .box_clearance import Clearance
from .box_features import BITS, Features, Remainder
from .box_problem import BY_FLOOR, BY_VERTICES, BoxEvidence, BoxProblem, BoxResult
from .box_tree import Tree
from .candidates import point_key
from .formal import ONE, ZERO
from .gaussian import exp
from .intervals import Interval
from .kernels import is_valid_by_theorem
from .limits import Plan, Rejected, require, spend
from .posterior import Observation, Pool, Posterior, RoundedView, condition
from .sieve import Sieve

# The ends of `value` are decimals that are rounded outward, and their exponents stop at -9999.
WRITING_ERROR, LEAST_WRITTEN = Fraction(1, 2**40), Fraction(1, 10**9980)


class BoxCertificate:
    """Each rule may rely on those before it in `plan`. All means have the prior mean taken off."""

    def __init__(self, problem: Any, result: Any, evidence: Any) -> None:
        self.problem, self.result = BoxProblem(problem), BoxResult(result)
        self.evidence = BoxEvidence(evidence, self.problem.box.width)
        self.acquisition, self.offset = self.problem.centred()

    def plan(self, sieve: Sieve) -> Plan:
        plan: Plan = [
            ({"B1": "the model is valid, and has a posterior on the whole box"}, self.rule_b1_model),
            ({"B2": "the point is in the box, and scores at least the low end"}, self.rule_b2_point),
            ({"B3": "the cells cover the box"}, self.rule_b3_cover),
            (
                {"B4": "no point of the box scores more than the high end"},
                partial(self.rule_b4_ceiling, sieve),
            ),
        ]
        if self.result.status == "complete":
            plan.append(({"B5": "the enclosure is within the tolerance"}, self.rule_b5_tolerance))
        return plan

    def rule_q1_same_problem(self, other: Any) -> None:
        theirs = BoxProblem(other).by_value()
        for name, value in self.problem.by_value().items():
            require(value == theirs[name], "Q1", f"the problems differ in {name}")

    def rule_b1_model(self) -> None:
        problem, width = self.problem, self.problem.box.width
        sized = len(problem.x) == len(problem.y) == len(problem.noises) and all(
            len(x) == width for x in problem.x
        )
        require(sized, "B1", "the sizes of x, y, noise_variance and the box do not agree")
        least = min([*problem.noises, problem.added, problem.parameters.get("beta", ZERO)])
        require(least >= 0, "B1", "a variance or beta is negative")
        for leaf in problem.kernel.leaves():
            require(
                is_valid_by_theorem(leaf, width), "B1", f"lemma K1 does not cover this {leaf.type} kernel"
            )
        self.features = Features(problem.kernel, width)
        corner = [max(-low, high) for low, high in zip(problem.box.low, problem.box.high, strict=True)]
        own = self._conditioned([corner])
        self.variance = own.history.diagonal(len(problem.x))
        rounded = [view for view, _ in own.views() if isinstance(view, RoundedView)]
        self.view = rounded[-1] if rounded else None
        self.fit = self.norm = NOTHING
        if self.view:
            residuals = self.view.residuals(len(self.view.rows))
            self.fit = self.view.factor.inner(residuals, residuals, len(self.view.rows))
            self.norm = self._norm(self.view) if self.evidence.depth is None else self.fit.sqrt()

    def _conditioned(self, points: list[list[Fraction]]) -> Posterior:
        """The observed points come first, and then `points`."""
        problem, count = self.problem, len(self.problem.x) + len(points)
        rows, first = problem.x + points, {point_key(x): j for j, x in reversed(list(enumerate(problem.x)))}
        # A point that repeats an observed one is the same site, so lemma P4 may give its moments exactly.
        site: Callable[[int], int] = cache(lambda j: first.get(point_key(rows[j]), int(j)))
        pool = Pool(problem.kernel, rows, [ZERO] * count, [problem.added] * count, site)
        data = enumerate(zip(problem.y, problem.noises, strict=True))
        observations = [Observation(j, y - problem.mean, noise) for j, (y, noise) in data]
        return condition(pool, observations, self.evidence.factors)

    def _norm(self, view: RoundedView) -> Interval:
        """Lemma X5."""
        square = self.fit
        for site, residual, noise in view.rows:
            if noise:
                misfit = abs(Interval.of(residual, view.bits) - view.estimate(site, len(view.rows)).shift)
                square -= (misfit * misfit).times(1 / noise)
        return square.upper().sqrt()

    def _limits(self, end: int) -> list[Interval]:
        """One end of the value and of its logarithm, as scores."""
        value, logarithm = self.result.value[end], self.result.log_value and self.result.log_value[end]
        # Intervals could not show that a probability of exactly 1 is at most 1.
        trivial = self.problem.rule == "pi" and end == 1
        limits = [] if trivial and value >= 1 else [Interval.of(value - self.offset, BITS)]
        if isinstance(logarithm, Fraction) and not (trivial and logarithm >= 0):
            limits.append(exp(logarithm, BITS))
        return limits

    def rule_b2_point(self) -> None:
        allowed = self.acquisition.never_negative or not self.result.log_value
        require(allowed, "B2", "only EI and PI have a logarithm")
        require(self.problem.box.holds(self.result.x), "B2", "the point is not in the box")
        estimates, floors = self._conditioned([self.result.x]).estimates(len(self.problem.x)), self._limits(0)
        shown = any(
            all((score - floor).low >= 0 for floor in floors)
            for score in map(self.acquisition.floor, estimates)
        )
        require(shown, "B2", "the point is not shown to score as much as the low end")

    def rule_b3_cover(self) -> None:
        self.tree = Tree(self.problem.box, self.features.read, self.evidence.layers)

    def rule_b4_ceiling(self, sieve: Sieve) -> None:
        problem, tree = self.problem, self.tree
        ceiling = Ceiling(self.acquisition, self._limits(1), self.norm, self.variance + problem.added)
        total = Interval.of(ceiling.total, BITS)
        if not self.evidence.layers:
            lift = self.norm * Interval.of(self.variance, BITS).sqrt()
            require(ceiling.admits_up_to(lift, total), "B4", "lemma X8 does not give so low a bound")
        if tree.far:
            require(tree.are_far(problem.x, self.evidence.reach), "B4", "a cell is not far from the data")
            shown = all(ceiling.admits_up_to(lift, total) for lift in self._far_lifts())
            require(shown, "B4", "the far cells are not shown to be below the high end")
        points: list[list[Fraction]] = []
        batches: dict[str, list[Batch]] = {BY_VERTICES: [], BY_FLOOR: []}
        for mark, remainder, own in self._vertices():
            start = len(problem.x) + len(points)
            batches[mark].append(Batch(range(start, start + len(own)), remainder))
            points += own
        posterior = self._conditioned(points)
        if batches[BY_FLOOR]:
            ceiling.require_floor()
        for mark, listed in batches.items():
            by_floor = mark == BY_FLOOR
            ceiling.require_under(posterior, sieve.of_box(ceiling, posterior, listed, by_floor), by_floor)

    def _vertices(self) -> Iterator[tuple[str, Remainder | None, list[list[Fraction]]]]:
        """The vertices of the closed cells, in groups that share a mark and a remainder."""
        problem, depth, clearance = self.problem, self.evidence.depth, None
        if depth is not None:
            inverse_size = self._inverse_size()
            clearance = Clearance(problem.kernel, self.features, problem.x, inverse_size, depth)
        for mark, widths, vertices in self.tree.groups:
            spend(len(vertices) * (40 + 10 * problem.box.width))
            points = [*map(problem.box.point, vertices)]
            plain = self.features.remainder(widths) if widths else None
            if clearance and plain:
                yield from ((mark, *group) for group in clearance.by_remainder(points, widths, plain))
            else:
                yield mark, plain, points

    def _inverse_size(self) -> Interval:
        """Λ, for lemmas X8 and X10. Both need a mixture."""
        self.features.require_mixture()
        if self.view is None:
            raise Rejected("B4", "a reach or a depth needs observations")
        factor, count = self.view.factor, len(self.view.rows)
        spend(count * count * 20)
        columns = map(self.view.unit_vector, range(count))
        return sum((factor.inner(column, column, count) for column in columns), NOTHING).times(count).sqrt()

    def _far_lifts(self) -> list[Interval]:
        """Lemma X8, for each column that has a reach."""
        weight = self.fit.sqrt() * self._inverse_size()
        return [weight * self.features.at_gap({c: length}) for c, length in self.evidence.reach.items()]

    def _attained_variance(self) -> Fraction:
        """k(x, x) at the point x* of lemma X11, which is in the box."""
        box, start = self.problem.box, len(self.problem.x)
        if all(leaf.type != "polynomial" for leaf in self.problem.kernel.leaves()):
            return self.variance
        point = [low if -low > high else high for low, high in zip(box.low, box.high, strict=True)]
        for group in box.groups:
            for column in group:
                point[column] = box.high[column] if column == group[0] else box.low[column]
        variance = self.variance
        for group in box.groups:
            spend(len(group) * box.width * 10)
            point[group[0]] = box.low[group[0]]
            options = [[*point[:hot], box.high[hot], *point[hot + 1 :]] for hot in group]
            history = self._conditioned(options).history
            variances = [history.diagonal(start + j) for j in range(len(group))]
            variance = max(variances)
            point = options[variances.index(variance)]
        return variance

    def rule_b5_tolerance(self) -> None:
        tolerance, never_negative = self.problem.tolerance, self.acquisition.never_negative
        ends = self.result.log_value if never_negative else self.result.value
        allowed = tolerance**2 * (ONE if never_negative else self._attained_variance())
        narrow = tolerance >= 0 and ends and (ends[1] - ends[0]) ** 2 <= allowed
        if narrow and never_negative:
            low, high = self.result.value
            most = exp(tolerance + WRITING_ERROR, BITS).times(max(low, LEAST_WRITTEN))
            narrow = (most - Interval.of(high, BITS)).low >= 0
        require(narrow, "B5", "the enclosure is wider than the tolerance")
