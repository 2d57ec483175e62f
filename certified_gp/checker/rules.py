"""The rules about a run, as numbered in proofs/certificate-format.md."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any

from .certificate import FAULTS, REASONS, Evidence, Pick, Result, State, Witness
from .formal import ZERO
from .intervals import Interval
from .kernels import entries, psd_by_theorem
from .limits import Rejected, require, size, spend, spend_dividing
from .matrices import REFUTATIONS, Plan, require_null, rule_s1_undecided, rule_v3_matrix_proof
from .posterior import Estimate, History, Posterior, Views
from .problem import Problem
from .reading import finite
from .scores import Scores, Signs, screens


def shortcoming(knowledge: Iterable[Signs], least: int) -> str | None:
    """None once some tool shows that a sign is at least `least`, and otherwise what went wrong."""
    for low, high in knowledge:
        if low >= least or high < least:
            return None if low >= least else "is false"
    return "is not shown by the evidence"


def demand(knowledge: Iterable[Signs], least: int, rule: str, claim: str, step: int | None, at: int) -> None:
    fault = shortcoming(knowledge, least)
    require(not fault, rule, f"that {claim} {fault}", step, at)


class RunCertificate:
    """Each rule may rely on those before it in `plan`."""

    def __init__(self, problem: Any, result: Any, evidence: Any) -> None:
        # The problem comes last, because expanding a grid spends the budget that reading the rest earns.
        self.result, self.evidence, self.problem = Result(result), Evidence(evidence), Problem(problem)
        self.s, self.t = len(self.problem.initial), len(self.result.trace)
        unobserved = [] if self.result.unobserved is None else [self.result.unobserved]
        self.calls = [j for j, _ in self.result.trace[self.s :]] + unobserved
        bounds = zip(self.calls, self.result.deltas, self.result.floors, strict=False)
        self.recorded = [Pick(*pick) for pick in bounds]
        self.picks = self.recorded + ([self.result.refused] if self.result.refused else [])
        self.steps: list[Scores] = []
        self.final: tuple[Posterior, State] | None = None

    def describe(self) -> tuple[dict[str, str], str]:
        return self.problem.describe(), f"{self.result.status} ({self.result.reason}), {self.t} observations"

    def plan(self) -> Plan:
        reason, exact = self.result.reason, self.problem.selector == "exact"
        fault = f"the fault {reason}" if reason in FAULTS else "no fault of form"
        plan: Plan = [({"V1": f"the problem has {fault}"}, self.rule_v1_validation)]

        def add(rule: str, claim: str, check: Callable[[], None]) -> None:
            plan.append(({rule: claim}, check))

        if reason in REASONS["inadmissible-model"]:
            add("S1", "the result holds what its status prescribes", self.rule_s1_inadmissible)
            if reason in REFUTATIONS:
                add("V4", f"the witness shows {reason}", self.rule_v4_refutation)
        else:
            add("T1", "the trace starts with the initial data", self.rule_t1_initial_data)
            add("T2", "each later observation is the oracle's", self.rule_t2_observations)
            add("T3", "each pick is eligible and has its delta", self.rule_t3_picks)
            add("S1", "the result holds what its status prescribes", self.rule_s1_status)
            add("A3", "each delta is within the selector's tolerance", self.rule_a3_tolerance)
            add("V2", "the kernel is positive semidefinite on the candidates", self.rule_v2_kernel)
            if reason == "covariance-singular":
                add("S2", "the last C_t is singular", self.rule_s2_singular)
            add("P1", "each C_t that is used is positive definite", self.rule_p1_definite)
            add("A1", "each listed tie is a tie", self.rule_a1_ties)
            add("A4", "each pick falls short by at least its floor", self.rule_a4_floors)
            if reason == "tolerance-exceeded":
                add("S1", "the refused pick is past the tolerance", self.rule_s1_past_tolerance)
            claims = {"A1": "each pick is within its delta of the best score"}
            if exact:
                claims["A2"] = "each recorded pick is the least index with the best score"
            if self.result.state:
                claims["E1"] = "the state's enclosures hold the true values"
            plan.append((claims, self.sweep))
        if reason.endswith("-undecided"):
            add("S1", f"the run had to end as {reason}", rule_s1_undecided)
        return plan

    @cached_property
    def history(self) -> History:
        return History(self.problem, self.result.trace, {pick.candidate for pick in self.picks})

    def rule_q1_same_problem(self, other: Any) -> None:
        """A stored sequence stands for a Python oracle, so it is compared on the calls that were made."""
        mine, theirs = self.problem, Problem(other)
        for (key, a), b in zip(mine.by_value().items(), theirs.by_value().values(), strict=True):
            require(a == b, "Q1", f"the problems differ in {key}")
        if mine.oracle != "sequence":
            same = (mine.oracle, mine.values) == (theirs.oracle, theirs.values)
            require(same, "Q1", "the problems differ in oracle")
        elif theirs.oracle != "none":
            for n, j in enumerate(self.calls):
                a, b = mine.observe(n, j), theirs.observe(n, j)
                require(a == b or not (finite(a) or finite(b)), "Q1", "the oracles answer differently", n, j)

    def rule_v1_validation(self) -> None:
        reason, faults = self.result.reason, [name for name, applies in self.problem.faults() if applies]
        if reason in FAULTS:
            require(reason in faults, "V1", f"the problem does not have the fault {reason}")
        else:
            require(not faults, "V1", f"the problem has the fault {', '.join(dict.fromkeys(faults))}")

    def _require_shape(self) -> None:
        result, reason = self.result, self.result.reason
        require(reason in REASONS[result.status], "S1", f"{reason} is no reason for {result.status}")
        for name, present, expected in (
            ("witness", result.witness is not None, reason in (*REFUTATIONS, "covariance-singular")),
            ("unobserved", result.unobserved is not None, result.status == "observation-unavailable"),
            ("refused", result.refused is not None, reason == "tolerance-exceeded"),
        ):
            optional = name == "refused" and reason == "comparison-undecided"
            require(present == expected or optional, "S1", f"{name} does not suit {reason}")
        require(result.reading == self.problem.reading, "S1", "numbers differs from the problem's")
        require(result.extensions == self.problem.extensions, "S1", "extensions differs from the problem's")

    def rule_s1_inadmissible(self) -> None:
        self._require_shape()
        result, evidence = self.result, self.evidence
        claims = [result.trace, result.deltas, result.floors, result.state]
        hints = [evidence.whole, evidence.tables is not None, evidence.steps, evidence.state]
        require(not any(claims + hints), "S1", "an inadmissible model has no trace, pick, state or proof")

    def rule_v4_refutation(self) -> None:
        kernel = entries(self.problem.kernel, self.problem.points)
        REFUTATIONS[self.result.reason](kernel, self.problem.count, self.result.witness or Witness([], []))

    def rule_t1_initial_data(self) -> None:
        require(self.s <= self.t <= self.problem.horizon, "T1", "the trace is too short or too long")
        for n, (item, found) in enumerate(zip(self.problem.initial, self.result.trace, strict=False)):
            require(item[:2] == found, "T1", f"entry {n} of the trace is not the initial datum", at=item.site)

    def rule_t2_observations(self) -> None:
        for n, (j, y) in enumerate(self.result.trace[self.s :]):
            require(0 <= j < self.problem.count, "T2", "the index is no candidate", n, j)
            require(self.problem.observe(n, j) == y, "T2", "the oracle does not give this value", n, j)

    def rule_t3_picks(self) -> None:
        problem, result = self.problem, self.result
        counted = len(self.calls) == len(result.deltas) == len(result.floors)
        require(counted, "T3", "there must be one delta and one floor for each pick")
        require(len(self.evidence.steps) == len(self.picks), "T3", "there must be one step for each pick")
        for n, (j, _, _) in enumerate(self.picks):
            require(self.history.eligible(j, self.s + n), "T3", "the pick is not eligible", n, j)
            listed = problem.selector != "replay" or problem.replay[n : n + 1] == [j]
            require(listed, "T3", "the pick is not the replay's", n, j)

    def rule_s1_status(self) -> None:
        self._require_shape()
        problem, result, t = self.problem, self.result, self.t
        state_at: int | None = t
        if result.status == "posterior-solve-unavailable":
            require(t >= 1, "S1", "there is no solve at t = 0")
            state_at = t - 1 if t > self.s else None
        else:
            ended = result.status == "complete"
            require((t == problem.horizon) == ended, "S1", "a run is complete exactly when t = N")
        require((result.state and result.state.t) == state_at, "S1", f"the state must be at t = {state_at}")
        require(self._reason_holds(), "S1", f"the reason {result.reason} does not hold")

    def _reason_holds(self) -> bool:
        problem, reason, t, call = self.problem, self.result.reason, self.t, self.t - self.s
        if reason == "tolerance-exceeded":
            return problem.selector == "replay" and problem.tolerance is not None
        if reason == "no-usable-pick":
            usable = any(self.history.eligible(j, t) for j in problem.replay[call : call + 1])
            return problem.selector == "replay" and not usable
        if reason == "no-eligible-candidate":
            return not any(self.history.eligible(j, t) for j in range(problem.count))
        if self.result.unobserved is not None:
            value = problem.observe(call, self.result.unobserved)
            return not finite(value) if reason == "oracle-not-finite" else value is None
        return True

    def rule_a3_tolerance(self) -> None:
        tolerance, rule = self.problem.tolerance, "A2" if self.problem.selector == "exact" else "A3"
        for n, (j, delta, _) in enumerate(self.picks):
            require(delta >= 0, "A3", "delta is negative", n, j)
            allowed = tolerance is None or delta <= tolerance or n == len(self.recorded)
            require(allowed, rule, "delta is more than the selector allows", n, j)

    def rule_v2_kernel(self) -> None:
        problem, whole, proofs = self.problem, self.evidence.whole, self.evidence.tables
        if whole:
            rule_v3_matrix_proof(self.history.kernel, problem.count, whole)
            return
        covered = proofs is not None and len(proofs) == len(problem.tables)
        require(covered, "V2", "there must be one matrix proof for each table")
        for leaf in problem.kernel.leaves():
            covered = leaf.type == "matrix" or psd_by_theorem(leaf)
            require(covered, "V2", f"lemma K1 does not cover {leaf.describe()}")
        for table, proof in zip(problem.tables, proofs or [], strict=True):
            rule_v3_matrix_proof(entries(table, []), problem.count, proof)

    def rule_s2_singular(self) -> None:
        covariance = self.history.covariance(self.history.rows)
        require_null(covariance, self.t, self.result.witness or Witness([], []), "S2")

    def rule_p1_definite(self) -> None:
        views, state = Views(self.history, self.evidence.factors), self.result.state
        for n, (pick, step) in enumerate(zip(self.picks, self.evidence.steps, strict=True)):
            self.steps.append(Scores(Posterior(views, self.s + n, step.factors, n), pick, n))
        if state:
            self.final = Posterior(views, state.t, self.evidence.state, None), state
        require(state or not self.evidence.state, "P1", "factors are listed for a state that is not there")

    def rule_a1_ties(self) -> None:
        for scores, step in zip(self.steps, self.evidence.steps, strict=True):
            for j, permutation in step.ties:
                tied = self._ties(scores, j, permutation)
                require(tied, "A1", "lemma C2 does not give this tie", scores.step, j)
                scores.tied.add(j)

    def _ties(self, scores: Scores, j: int, image: list[int]) -> bool:
        """Lemma C2. K is symmetric by rule V2, so one triangle of C is enough."""
        history, i = self.history, scores.pick.candidate
        rows, kernel, mean = history.merged(scores.t), history.kernel, self.problem.mean
        if not 0 <= j < self.problem.count or sorted(image) != list(range(len(rows))):
            return False
        pairs = [(row, rows[n]) for row, n in zip(rows, image, strict=True)]
        moved = [(a.site, b.site) for a, b in pairs if a != b]
        return (
            mean[i] == mean[j]
            and (scores.beta == 0 or history.prior_variance(i) == history.prior_variance(j))
            and all(a.residual == b.residual and kernel(a.site, i) == kernel(b.site, j) for a, b in pairs)
            and all(self._variance(a.site) + a.noise == self._variance(b.site) + b.noise for a, b in pairs)
            and all(kernel(x, a.site) == kernel(y, b.site) for x, y in moved for a, b in pairs if a.site != x)
        )

    def _variance(self, site: int) -> Fraction:
        return self.history.kernel(site, site).get((), ZERO)

    def _require_rival(self, scores: Scores, margin: Fraction, least: int, rule: str, claim: str) -> None:
        rival, n = self.evidence.steps[scores.step].rival, scores.step
        if rival is None or not self.history.eligible(rival, scores.t):
            raise Rejected(rule, "the step needs an eligible rival", n, rival)
        demand(scores.lead(rival, scores.pick.candidate, -margin), least, rule, claim, n, rival)

    def rule_a4_floors(self) -> None:
        for scores in self.steps:
            require(scores.pick.floor >= 0, "A4", "the floor is negative", scores.step, scores.pick.candidate)
            if scores.pick.floor > 0:
                self._require_rival(scores, scores.pick.floor, 0, "A4", "the rival leads by the floor")

    def rule_s1_past_tolerance(self) -> None:
        self._require_rival(self.steps[-1], self.problem.tolerance, 1, "S1", "the rival leads by more")

    def sweep(self) -> None:
        """Rules A1, A2 and E1, a candidate at a time, so that its kernel column is computed once."""
        count, state = self.problem.count, self.result.state
        sized = not state or len(state.mean) == len(state.variance) == count
        require(sized, "E1", "the state has not M entries")
        spend(4 * count * len(self.steps))
        screened, unscreened = screens(self.steps)
        for j in range(count):
            if self.final:
                self.rule_e1_enclosures(j, *self.final)
            if j < self.problem.selectable:
                survivors = [scores for screen in screened for scores in screen.survivors(j)]
                for scores in survivors + unscreened:
                    if j != scores.pick.candidate and self.history.eligible(j, scores.t):
                        self.rule_a1_a2_rival(scores, j)

    def rule_a1_a2_rival(self, scores: Scores, j: int) -> None:
        (i, delta, _), n = scores.pick, scores.step
        strict = self.problem.selector == "exact" and j < i and n < len(self.recorded)
        fault = shortcoming(scores.lead(i, j, delta), 1) if strict else None
        if fault or not strict:
            demand(scores.lead(i, j, delta), 0, "A1", f"pick {i} is within delta of this candidate", n, j)
        require(not fault, "A2", f"that pick {i} beats this earlier candidate {fault}", n, j)

    def rule_e1_enclosures(self, j: int, posterior: Posterior, state: State) -> None:
        found: dict[object, Estimate | None] = {}

        def margins(name: str, end: Fraction, side: int) -> Iterator[Signs]:
            """The sign of side · (true value - end)."""
            for view, n in posterior.views():
                estimate = found[view] = found[view] if view in found else posterior.estimate(view, n, j)
                if estimate:
                    base = estimate.mean if name == "mean" else estimate.variance
                    departure = estimate.shift if name == "mean" else -estimate.drop
                    spend_dividing(8, size(base, end))
                    margin = Interval.of(base - end, view.bits) + departure
                    yield (margin if side > 0 else -margin).signs()

        for name, (low, high) in (("mean", state.mean[j]), ("variance", state.variance[j])):
            if name == "mean" or low > self.problem.added[j]:  # lemma P1 gives any lower end up to there
                demand(margins(name, low, 1), 0, "E1", f"the {name} is at least its lower end", None, j)
            demand(margins(name, high, -1), 0, "E1", f"the {name} is at most its upper end", None, j)
