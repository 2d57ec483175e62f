"""The certificate of the maximum of UCB, EI or PI over a box, with the rules of proofs/boxes.md."""

from fractions import Fraction
from functools import partial, reduce
from typing import Any

from ..arithmetic.formal import ONE, ZERO
from ..arithmetic.gaussian import exp
from ..arithmetic.intervals import Interval, smaller
from ..limits import Malformed, Plan, require, require_same, spend
from ..model.acquisitions import ACQUISITIONS, PI, read_direction, read_parameters
from ..model.factors import read_factor
from ..model.kernels import read_kernel
from ..model.outputs import Output
from ..model.posterior import condition
from ..reading import choice, each, enclosure, fields, items, nullable, rational, table, typed
from ..sieve import Sieve
from .axes import Box
from .ceiling import Ceiling
from .outputs import BoxOutput
from .proof import BoxProof
from .raised import Raised
from .remainders import BITS
from .tree import BY_FLOOR, BY_VERTICES, Chunk, Cover

# The ends of `value` are decimals that are rounded outward, and their exponents stop at -9999.
WRITING_ERROR, LEAST_WRITTEN = Fraction(1, 2**40), Fraction(1, 10**9980)


class BoxProblem:
    def __init__(self, value: Any) -> None:
        keys = "format box kernel mean noise_variance x y acquisition minimize added_variance tolerance"
        self.box = Box(fields(value, "problem", keys)["box"])
        self.kernel = read_kernel(value["kernel"], self.box.width, rational)
        self.x, self.y = table(value["x"], "x", rational), items(value["y"], "y", rational)
        noise = value["noise_variance"]
        noises = noise if type(noise) is list else [noise] * len(self.y)
        self.noises = items(noises, "noise_variance", rational)
        self.mean, self.added, self.tolerance = each(value, "mean added_variance tolerance", rational)
        self.direction = read_direction(value)
        given = typed(value["acquisition"], dict, "acquisition")
        self.rule = choice(given.get("type"), "acquisition.type", ACQUISITIONS)
        self.parameters = read_parameters(given, "acquisition", "type")

    def by_value(self) -> dict[str, Any]:
        return {
            "box": self.box.by_value(),
            "kernel": self.kernel,
            "mean": self.mean,
            "observations": [self.x, self.y, self.noises],
            "acquisition": [self.rule, self.parameters, self.direction, self.added],
            "tolerance": self.tolerance,
        }


class MaximumProof(BoxProof):
    """Only the exact rules refute. The fast path has a screen for each mark, which passes most vertices."""

    rule = "B4"

    def require_under(self, ceiling: Ceiling, sieve: Sieve) -> None:
        self._ceilings = {BY_VERTICES: ceiling, BY_FLOOR: ceiling._replace(by_floor=True)}
        if any(BY_FLOOR in layer.marks for layer in self.cover.layers):
            usable = isinstance(ceiling.acquisition, PI) and ceiling.admits(Interval(1, 1, -1, BITS))
            require(usable, "B4", "lemma X7 is only for a probability of improvement of a half or more")
        screens = {mark: sieve.of_box(own) for mark, own in self._ceilings.items()}
        self._screens = {mark: screen for mark, screen in screens.items() if screen}
        # The first attempt has only chords. The second, with the finest quick bounds, also has the score.
        self.verify(sieve.of_vertices, [(0, 1), (-2, 0)] if self._screens else [])

    def require_anywhere(self, lifts: dict[int, Interval], fault: str) -> None:
        variance = Interval.of(self.outputs[0].total, BITS)
        require(self._ceilings[BY_VERTICES].passes(lifts[0], variance), "B4", fault)

    def left_open(self, chunk: Chunk, raised: dict[int, Raised], accuracy: float) -> list[int]:
        [places], left = chunk.corners, {*self._screens[chunk.mark](raised[0], not accuracy)}
        return [cell for cell, place in enumerate(places) if place in left] if left else []

    def require_closed(self, chunk: Chunk) -> None:
        output, grid, ceiling = self.outputs[0], self.tree.grid, self._ceilings[chunk.mark]
        penalty, fault = self.tree.penalties[chunk.tilt], "is not shown to be low enough"
        for remainder, vertices in output.remainders(chunk.widths, grid, chunk.vertices):
            posterior, indices = output.at(grid.points(vertices))
            wholes, unit = penalty.numerators(vertices) if penalty else ([0] * len(vertices), 1)
            for j, whole in zip(indices, wholes, strict=True):
                passes = partial(ceiling.passes_at, output, remainder, Fraction(whole, unit))
                shown = any(map(passes, posterior.estimates(j)))
                require(shown, "B4", f"a closed cell has a vertex whose raised score {fault}")


class BoxCertificate:
    """Each rule may rely on those before it in `plan`. All means have the prior mean taken off."""

    def __init__(self, problem: Any, result: Any, evidence: Any) -> None:
        self.problem = BoxProblem(problem)
        fields(result, "result", "status x value log_value")
        self.status = choice(result["status"], "status", ["complete", "acquisition-inconclusive"])
        self.x, self.value = items(result["x"], "result.x", rational), enclosure(result["value"], "value")
        self.log_value = nullable(enclosure)(result["log_value"], "log_value")
        fields(evidence, "evidence", "factor reach depth layers", "exact_factor multipliers")
        factor, exact = each(evidence, "factor exact_factor", nullable(read_factor))
        if factor and factor.precision is None:
            raise Malformed("the factor of a box certificate needs a precision")
        self.factors = [factor, *filter(None, [exact])] if factor else []
        depths = {} if evidence["depth"] is None else {0: evidence["depth"]}
        self.cover = Cover(evidence, self.problem.box, BY_VERTICES + BY_FLOOR, depths)

    def plan(self, sieve: Sieve) -> Plan:
        plan: Plan = [
            ({"B1": "the model is valid, and has a posterior on the whole box"}, self.rule_b1_model),
            ({"B2": "the point is in the box, and scores at least the low end"}, self.rule_b2_point),
            ({"B3": "the cells cover the allowed points of the box"}, self.rule_b3_cover),
            ({"B4": "no allowed point scores more than the high end"}, partial(self.rule_b4_ceiling, sieve)),
        ]
        if self.status == "complete":
            plan.append(({"B5": "the enclosure is within the tolerance"}, self.rule_b5_tolerance))
        return plan

    def rule_q1_same_problem(self, other: Any) -> None:
        require_same(self.problem.by_value(), BoxProblem(other).by_value())

    def rule_b1_model(self) -> None:
        problem, box, x, noises = self.problem, self.problem.box, self.problem.x, self.problem.noises
        require(problem.parameters.get("beta", ZERO) >= 0, "B1", "beta is negative")
        sized = len(x) == len(problem.y) == len(noises) and all(len(row) == box.width for row in x)
        require(sized, "B1", "the sizes of x, y, noise_variance and the box do not agree")
        y, means = [value - problem.mean for value in problem.y], [ZERO] * (len(x) + 1)
        output = Output(problem.kernel, x, y, noises, means, [problem.added], [ZERO] * box.width)
        output.validate("B1")
        posterior = condition(output.history, self.factors)
        self.output = BoxOutput(output, posterior, box, self.cover.depths.get(0), {})
        # The prior mean comes off the best value of EI and PI, and off the scores of UCB.
        centred = {key: value - problem.mean * (key == "best") for key, value in problem.parameters.items()}
        self.acquisition = ACQUISITIONS[problem.rule](problem.direction, **centred)
        self.offset = ZERO if "best" in centred else problem.direction * problem.mean

    def _limits(self, end: int) -> list[Interval]:
        """One end of the value and of its logarithm, as scores."""
        # Intervals could not show that a probability of exactly 1 is at most 1.
        value, trivial = self.value[end], self.problem.rule == "pi" and end == 1
        limits = [] if trivial and value >= 1 else [Interval.of(value - self.offset, BITS)]
        if self.log_value and not (trivial and self.log_value[end] >= 0):
            limits.append(exp(self.log_value[end], BITS))
        return limits

    def rule_b2_point(self) -> None:
        allowed = self.acquisition.never_negative or not self.log_value
        require(allowed, "B2", "only EI and PI have a logarithm")
        require(self.problem.box.holds(self.x), "B2", "the point is not in the box, or is not allowed")
        (posterior, [j]), floors = self.output.at([self.x]), self._limits(0)
        scores = map(self.acquisition.floor, posterior.estimates(j))
        shown = any(all((score - floor).low >= 0 for floor in floors) for score in scores)
        require(shown, "B2", "the point is not shown to score as much as the low end")

    def rule_b3_cover(self) -> None:
        self.proof = MaximumProof(self.cover, {0: self.output})

    def rule_b4_ceiling(self, sieve: Sieve) -> None:
        if limits := self._limits(1):
            self.proof.require_under(Ceiling(self.acquisition, reduce(smaller, limits)), sieve)

    def _attained_variance(self) -> Fraction:
        """k(x, x) at the point x* of lemma X11 if that is allowed, and otherwise at the result's point."""
        box = self.problem.box
        if self.problem.kernel.constant_diagonal():
            return self.output.variance
        point = [low if -low > high else high for low, high in zip(box.low, box.high, strict=True)]
        for group in box.groups:
            for column in group:
                point[column] = box.high[column] if column == group[0] else box.low[column]
        for group in box.groups:
            spend(len(group) * box.width * 10)
            point[group[0]] = box.low[group[0]]
            options = ([*point[:hot], box.high[hot], *point[hot + 1 :]] for hot in group)
            point = max(options, key=self.output.diagonal)
        return self.output.diagonal(point if box.holds(point) else self.x)

    def rule_b5_tolerance(self) -> None:
        tolerance, never_negative = self.problem.tolerance, self.acquisition.never_negative
        ends = self.log_value if never_negative else self.value
        allowed = tolerance**2 * (ONE if never_negative else self._attained_variance())
        narrow = tolerance >= 0 and ends and (ends[1] - ends[0]) ** 2 <= allowed
        if narrow and never_negative:
            most = exp(tolerance + WRITING_ERROR, BITS).times(max(self.value[0], LEAST_WRITTEN))
            narrow = (most - Interval.of(self.value[1], BITS)).low >= 0
        require(narrow, "B5", "the enclosure is wider than the tolerance")
