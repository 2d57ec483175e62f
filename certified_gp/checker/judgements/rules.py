"""The rules about a judgement of one pick, as numbered in proofs/judgements.md."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial
from typing import Any

from ..arithmetic.formal import ONE, ZERO, exact_sum
from ..arithmetic.gaussian import exp
from ..arithmetic.intervals import Interval, one_like, sign
from ..boxes.raised import Raised
from ..boxes.tree import Cover
from ..limits import Beyond, Malformed, Plan, announce, hold, require, require_same
from ..model.acquisitions import Signs
from ..model.bounds import Loadings
from ..model.comparisons import Pick, Scores, Step, negated
from ..model.outputs import Output, Point
from ..reading import each, fields, index, items
from ..sieve import Sieve
from .box import JudgedProof, read_cover
from .ceilings import Ceilings
from .cells import Cells
from .channels import Channel
from .formulas import ACCURACIES
from .model import Model, Spot
from .question import Answer, Question
from .sampled import Sampled

PRECISIONS = (120, 384, 1536, 6144)


def _tie(value: Any, where: str) -> tuple[int, int, list[int]]:
    output, candidate = each(fields(value, where, "output index permutation"), "output index", index)
    return output, candidate, items(value["permutation"], where, index)


def _loadings(sieve: Sieve, spots: list[Spot], exactly: bool, channel: Channel) -> Loadings:
    if exactly or not channel.joint:
        return channel.exact_loadings(spots)
    [j] = channel.weights
    found = sieve.of_anchors(channel.joint, [spot[j] for spot in spots], len(channel.kept))
    return channel.scaled_loadings(*found, len(spots))


class JudgementCertificate:
    """Each rule may rely on those before it in `plan`."""

    def __init__(self, problem: Any, result: Any, evidence: Any) -> None:
        self.question = question = Question(problem)
        self.answer, self.score = Answer(result, bool(question.box)), question.score
        self.cover, self.ties = None, []
        if not question.box:
            self.ties = items(fields(evidence, "evidence", "ties")["ties"], "ties", _tie)
        elif self.answer.high is not None:
            self.cover = read_cover(evidence, question.box, len(question.outputs))
        elif evidence is not None:
            raise Malformed("on a box, only the high end of a shortfall has evidence")
        self._model, self._factors = cache(self._new_model), cache(self._new_factors)
        self._own = cache(lambda model: self.score.value(model, self.pick))

    def plan(self, sieve: Sieve) -> Plan:
        answer = self.answer
        plan: Plan = [
            ({"R1": "each output is valid, and has a posterior"}, self.rule_r1_model),
            ({"R2": "the verdict agrees with the shortfall and the tolerance"}, self.rule_r2_verdict),
        ]
        if answer.height:
            plan.append(({"R3": "the pick's height lies in its enclosure"}, self.rule_r3_height))
        if answer.witness is not None:
            claim = "the witness is allowed, and beats the pick by the low end of the shortfall"
            plan.append(({"R4": claim}, self.rule_r4_witness))
        if answer.high is not None:
            whole = partial(self.rule_r5_box, self.cover) if self.cover else self.rule_r5_list
            rule = partial(whole, answer.high, sieve)
            plan.append(({"R5": "no allowed point beats the pick by more than the high end"}, rule))
        return plan

    def rule_q1_same_problem(self, other: Any) -> None:
        require_same(self.question.by_value(), Question(other).by_value())

    def _new_model(self, bits: int) -> Model:
        return Model(self.question.outputs, bits)

    def _climb(
        self,
        attempt: Callable[[Model], Iterator[Signs]],
        least: int,
        rule: str,
        claim: str,
        at: int | None = None,
    ) -> None:
        """Require a sign of at least `least`. Only a sign that is proved lower refutes the claim."""
        for bits in PRECISIONS:
            reason = f"that {claim} is neither shown nor refuted within {bits} bits"
            try:
                for low, high in attempt(self._model(bits)):
                    require(high >= least, rule, f"that {claim} is false", None, at)
                    if low >= least:
                        return
            except Beyond as fault:
                reason = str(fault)
        raise Beyond(reason)

    def rule_r1_model(self) -> None:
        question = self.question
        for output in question.outputs:
            output.validate("R1")
        require(question.box or question.allows(question.pick), "R1", "the pick is not an allowed point")
        self.pick = [question.spot(question.pick)]
        self._climb(self._has_score, 1, "R1", "the pick has a score")
        self.square = ONE  # of the unit of the tolerance
        if question.unit == "prior-deviation":
            own = ((a, question.outputs[j], self.pick[0][j]) for j, a in self.score.weights.items())
            self.square = exact_sum(a * a * output.history.diagonal(j) for a, output, j in own)

    def _has_score(self, model: Model) -> Iterator[Signs]:
        self._own(model)
        self._first = model
        yield 1, 1

    def rule_r2_verdict(self) -> None:
        answer, tolerance = self.answer, self.question.tolerance
        require(min(tolerance, answer.low) >= 0, "R2", "the tolerance or the shortfall is negative")
        is_ordered = answer.high is None or answer.low <= answer.high
        require(is_ordered, "R2", "the shortfall's ends are not in order")
        needs_witness = answer.low or answer.verdict == "miss"
        require(answer.witness is not None or not needs_witness, "R2", "a shortfall needs a witness")
        if answer.verdict in ("optimal", "within-tolerance"):
            allowed = tolerance**2 * self.square if answer.verdict != "optimal" else 0
            require(answer.high is not None and answer.high**2 <= allowed, "R2", "the high end is too high")
        is_least = answer.verdict == "optimal" and not self.question.box
        require(is_least or not answer.is_first, "R2", "only an optimal pick in a list can be the first")

    def _scored(self, height: Fraction, bits: int) -> Interval:
        return exp(height, bits) if self.score.never_negative else Interval.of(height, bits)

    def rule_r3_height(self) -> None:
        for end, side in zip(self.answer.height or (), (1, -1), strict=True):
            self._climb(partial(self._inside, end, side), 0, "R3", "the pick's height lies in its enclosure")

    def _inside(self, end: Fraction, side: int, model: Model) -> Iterator[Signs]:
        yield (self._own(model) - self._scored(end, model.bits)).times(side).signs()

    def bar(self, model: Model, margin: Fraction, square: Fraction = ONE) -> Interval:
        """The score that beats the pick by margin · √square, on the scale of the shortfall."""
        if self.question.unit == "log":
            return self._own(model) * exp(margin, model.bits) if margin else self._own(model)
        return self._own(model) + Interval.of(square, model.bits).sqrt().times(margin)

    def _new_factors(self, model: Model) -> list[tuple[int, Scores, int]]:
        """The factors of a product, with the ties of lemma C2 that the evidence names."""
        found = []
        for j, acquisition, side in self.score.factors() or ():
            start, posterior = len(self.question.outputs[j].y), model.posteriors[j]
            ties = [(start + n, image) for output, n, image in self.ties if output == j]
            pick = Pick(self.pick[0][j], ZERO, ZERO)
            scores = Scores(posterior, acquisition, bool, pick, Step([], ties, None, None), 0)
            scores.rule_a1_ties()
            found.append((j, scores, side))
        return found

    def _by_factors(self, spot: list[int], margin: Fraction, model: Model) -> Iterator[Signs]:
        """G16: what the factors of a product show of the sign of the bar less a point's score."""
        factors = self._factors(model)
        if len(factors) == 1 and (self.question.unit != "log" or not margin):
            [(j, scores, side)] = factors
            leads = scores.lead(self.pick[0][j], spot[j], side * margin)
            yield from leads if side > 0 else negated(leads)
        elif factors:
            signs = []
            for j, scores, side in factors:
                leads = scores.lead(self.pick[0][j], spot[j], ZERO)
                known = (ends for ends in (leads if side > 0 else negated(leads)) if ends[0] == ends[1])
                signs.append(next(known, (None,))[0])
            is_positive = self._own(model).low > 0
            if set(signs) <= {0, 1}:
                yield int(is_positive and (margin > 0 or 1 in signs)), int(margin > 0 or 1 in signs)
            if not margin and set(signs) <= {0, -1} and -1 in signs and is_positive:
                yield -1, -1

    def _under(
        self, spots: list[list[int]], margin: Fraction, square: Fraction, model: Model
    ) -> Iterator[Signs]:
        """What is known of the sign of the bar less the score at these spots."""
        are_twins = map(Output.are_twins, self.question.outputs, self.pick[0], spots[0])
        if len(spots) == 1 and all(are_twins):
            yield 0, sign(margin)
        yield (self.bar(model, margin, square) - self.score.value(model, spots)).signs()
        if not self.question.box and (square == 1 or not margin):  # the factors know of no unit
            yield from self._by_factors(spots[0], margin, model)

    def rule_r4_witness(self) -> None:
        question, answer = self.question, self.answer
        points = answer.witness if question.box else [answer.witness]
        counted = len(points) == self.score.batch
        require(counted and all(map(question.allows, points)), "R4", "the witness is not allowed")
        spots = [*map(question.spot, points)]

        def beats(margin: Fraction, square: Fraction, least: int, by: str) -> None:
            under, claim = partial(self._under, spots, margin, square), f"the witness beats the pick {by}"
            self._climb(lambda model: negated(under(model)), least, "R4", claim)

        # Where the pick's score is 0, any score is that times a factor, but only a positive one beats it.
        beats(answer.low, ONE, int(question.unit == "log" and answer.low > 0), "by the low end")
        if answer.verdict == "miss":
            beats(question.tolerance, self.square, 1, "by more than the tolerance")

    def rule_r5_list(self, high: Fraction, sieve: Sieve) -> None:
        question = self.question
        rivals = [n for n in range(question.size) if n != question.pick and question.allows(n)]
        with suppress(Beyond):  # the exact rules then get more to do
            for left in self._screened(rivals, high, sieve):
                rivals = left
        for n in rivals:
            announce("Comparing the rivals", n, question.size)
            is_earlier = self.answer.is_first and n < question.pick
            claim = "the pick beats this earlier point" if is_earlier else "this point is within the high end"
            self._climb(partial(self._under, [question.spot(n)], high, ONE), int(is_earlier), "R5", claim, n)

    def _ceilings(self, high: Fraction) -> Ceilings:
        """From the first model whose factors leave errors far below those of doubles."""
        inner = self.score.inner
        for bits in PRECISIONS[:-1]:
            with suppress(Beyond):
                model = self._model(bits)
                channels = inner.channels(model) if isinstance(inner, Sampled) else []
                proofs, bar = model.proofs() + [own.factor for own in channels], self.bar(model, high)
                is_narrow = (bar.high - bar.low) << 50 <= abs(bar.low)
                if is_narrow and all(proof.slack[-1] < 1 << bits - 70 for proof in proofs):
                    return Ceilings(self.score, model, bar)
        return Ceilings(self.score, self._model(PRECISIONS[-1]), self.bar(self._model(PRECISIONS[-1]), high))

    def _screened(self, rivals: list[int], high: Fraction, sieve: Sieve) -> Iterator[list[int]]:
        """Ever fewer of the points, of which doubles do not show that they are below the bar."""
        question, inner, ceilings = self.question, self.score.inner, self._ceilings(high)
        if isinstance(inner, Sampled) and inner.pending:
            yield [n for n in rivals if not ceilings.is_below(inner, question.spot(n))]
            return
        spots, posteriors = [*map(question.spot, rivals)], ceilings.model.posteriors
        ends = {j: sieve.of_points(posteriors[j], [spot[j] for spot in spots]) for j in self.score.outputs}
        left = [*range(len(rivals))]
        for accuracy in ACCURACIES:
            if not left:
                return
            outputs = {j: Raised(own.at(left), ZERO, ZERO) for j, own in ends.items()}
            loadings = partial(_loadings, sieve, [spots[n] for n in left], accuracy == ACCURACIES[-1])
            still = ceilings.left_open(Cells(outputs, [range(len(left))], loadings), "v", accuracy)
            left = [left[n] for n in still]
            yield [rivals[n] for n in left]

    def rule_r5_box(self, cover: Cover, high: Fraction, sieve: Sieve) -> None:
        question = self.question
        require(self.score.batch == 1, "R5", "no lemma bounds the scores of all joint batches")

        def exactly(point: Point) -> None:
            hold(40 * len(question.outputs))
            under = partial(self._under, [question.spot(point)], high, ONE)
            self._climb(under, 0, "R5", "each point is within the high end")

        bar = self.bar(self._first, high)
        if not (self.score.is_probability and (bar - one_like(bar)).low >= 0):
            JudgedProof(question, cover, self._ceilings(high), exactly).require_under(sieve)
