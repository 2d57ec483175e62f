"""The rules about the maximum over a box, as numbered in proofs/boxes.md."""

from fractions import Fraction
from functools import partial
from typing import Any

from .box_ceiling import Ceiling
from .box_features import BITS
from .box_outputs import Data, Output
from .box_problem import BoxEvidence, BoxProblem, BoxResult
from .box_tree import Tree
from .formal import ONE, ZERO
from .gaussian import exp
from .intervals import Interval
from .limits import Plan, foresee, require, spend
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
            ({"B3": "the cells cover the allowed points of the box"}, self.rule_b3_cover),
            (
                {"B4": "no allowed point scores more than the high end"},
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
        problem, evidence = self.problem, self.evidence
        require(problem.parameters.get("beta", ZERO) >= 0, "B1", "beta is negative")
        data = Data(problem.kernel, problem.x, problem.y, problem.noises, problem.mean, problem.added, {})
        self.output = Output(data, evidence.factors, evidence.depth, problem.box)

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
        require(self.problem.box.holds(self.result.x), "B2", "the point is not in the box, or is not allowed")
        output = self.output
        estimates, floors = output.at(output.read([self.result.x])).estimates(output.count), self._limits(0)
        shown = any(
            all((score - floor).low >= 0 for floor in floors)
            for score in map(self.acquisition.floor, estimates)
        )
        require(shown, "B2", "the point is not shown to score as much as the low end")

    def rule_b3_cover(self) -> None:
        self.tree = Tree(
            self.problem.box, self.output.features.read, self.evidence.layers, self.evidence.multipliers
        )

    def rule_b4_ceiling(self, sieve: Sieve) -> None:
        output, tree = self.output, self.tree
        ceiling = Ceiling(self.acquisition, self._limits(1), output, tree)
        total = Interval.of(ceiling.total, BITS)
        if not self.evidence.layers:
            lift = output.norm * Interval.of(output.variance, BITS).sqrt()
            require(ceiling.admits_up_to(lift, total), "B4", "lemma X8 does not give so low a bound")
        if tree.far:
            require(tree.are_far(output.data.x, self.evidence.reach), "B4", "a cell is not far from the data")
            shown = all(ceiling.admits_up_to(lift, total) for lift in self._far_lifts())
            require(shown, "B4", "the far cells are not shown to be below the high end")
        groups = tree.groups()
        count = sum(len(group.vertices) for group in groups)
        cost, screen = sieve.of_box(ceiling, count)
        foresee(f"the {count:,} vertices of this box", count * (cost + output.remainder_cost()))
        for batch in screen(ceiling.batches(groups)):
            ceiling.require_under(batch)

    def _far_lifts(self) -> list[Interval]:
        """Lemma X8, for each column that has a reach."""
        weight, features = self.output.fit.sqrt() * self.output.inverse_size, self.output.features
        return [weight * features.at_gap({c: length}) for c, length in self.evidence.reach.items()]

    def _attained_variance(self) -> Fraction:
        """k(x, x) at the point x* of lemma X11 if that is allowed, and otherwise at the result's point."""
        box, start = self.problem.box, len(self.problem.x)
        if all(leaf.type != "polynomial" for leaf in self.problem.kernel.leaves()):
            return self.output.variance
        point = [low if -low > high else high for low, high in zip(box.low, box.high, strict=True)]
        for group in box.groups:
            for column in group:
                point[column] = box.high[column] if column == group[0] else box.low[column]
        for group in box.groups:
            spend(len(group) * box.width * 10)
            point[group[0]] = box.low[group[0]]
            options = [[*point[:hot], box.high[hot], *point[hot + 1 :]] for hot in group]
            history = self.output.at(options).history
            variances = [history.diagonal(start + j) for j in range(len(group))]
            point = options[variances.index(max(variances))]
        return self.output.at([point if box.holds(point) else self.result.x]).history.diagonal(start)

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
