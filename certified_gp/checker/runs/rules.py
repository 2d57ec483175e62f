"""The rules about a run, as numbered in proofs/certificate-format.md."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

from ..limits import Plan, announce, hold, require
from ..model.comparisons import Level, Pick, Scores, Step, shortcoming
from ..model.kernels import entries, psd_by_theorem
from ..model.matrices import REFUTATIONS, Witness, require_null, rule_s1_undecided, rule_v3_matrix_proof
from ..model.posterior import History, Posterior, Views
from ..reading import finite
from ..sieve import Sieve
from .course import Course, Moment, implied_events
from .problem import Problem
from .result import FAULTS, REASONS, Evidence, Result
from .state import Final, rule_e1_enclosures


class RunCertificate:
    """Each rule may rely on those before it in `plan`."""

    def __init__(self, problem: Any, result: Any, evidence: Any) -> None:
        self.result, self.evidence, self.problem = Result(result), Evidence(evidence), Problem(problem)
        self.s, self.t = len(self.problem.initial), len(self.result.trace)
        self.is_campaign = self.result.events is not None
        self.events = self.result.events or (
            [] if self.is_campaign else [*implied_events(self.result, self.s)]
        )
        self.practices = {event.practice for event in self.events if event.practice}
        self.calls = [event.candidate for event in self.events if event.kind == "ask"]
        bounds = zip(self.calls, self.result.deltas, self.result.floors, strict=False)
        self.recorded = [Pick(*pick) for pick in bounds]
        self.picks = self.recorded + ([self.result.refused] if self.result.refused else [])
        self.stopped = self.result.reason == "score-below-threshold"
        self.steps: list[Scores] = []
        self.final: Final | None = None

    def plan(self, sieve: Sieve) -> Plan:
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
            claims = {"T1": "the initial data, and the events in their order, leave the trace"}
            if any(event.fit for event in self.events):
                claims["J2"] = "each recorded fit is a valid model; that it fits the data is not claimed"
            if "failing_regions" in self.practices:
                claims["J9"] = (
                    "each stand-in for failures is at candidates given up, and beats no measurement"
                )
            plan.append((claims, self.rule_t1_trace))
            add("T2", "a stored oracle gives each answer to a pick", self.rule_t2_observations)
            add("T3", "each pick is eligible and has its delta", self.rule_t3_picks)
            add("S1", "the result holds what its status prescribes", self.rule_s1_status)
            add("A3", "each delta is within the selector's tolerance", self.rule_a3_tolerance)
            add("V2", "the kernel is positive semidefinite on the candidates", self.rule_v2_kernel)
            if reason == "covariance-singular":
                add("S2", "the last covariance matrix is singular", self.rule_s2_singular)
            add("S3", "each covariance matrix that is used is positive definite", self.rule_s3_definite)
            add("A1", "each listed tie is a tie", self.rule_a1_ties)
            add("A4", "each pick falls short by at least its floor", self.rule_a4_floors)
            if reason == "tolerance-exceeded":
                add("S1", "the refused pick is past the tolerance", self.rule_s1_past_tolerance)
            claims = {"A1": "each pick is within its delta of the best score"}
            if self.problem.stop_below is not None:
                claims["S4"] = "the run goes on exactly while an eligible score is above stop_below"
                if "refit" in self.problem.flags:
                    claims["S4"] += ", but may also go on while the fit has too few data"
            if self.result.best_scores is not None:
                claims["A5"] = "each step's best score lies in its enclosure"
            if self.result.log_best_scores is not None:
                claims["A6"] = "the logarithm of each step's best score lies in its enclosure"
            if exact:
                claims["A2"] = "each recorded pick is the least index with the best score"
            if self.result.state:
                claims["E1"] = "the state's enclosures hold the true values"
            plan.append((claims, partial(self.sweep, sieve)))
        if reason.endswith("-undecided"):
            add("S1", f"the run had to end as {reason}", rule_s1_undecided)
        return plan

    @cached_property
    def views(self) -> list[Views]:
        """One for each stretch. The last is that of the end."""
        return [Views(History(*stretch), self.evidence.factors) for stretch in self.course.stretches]

    def _moment(self, n: int) -> Moment:
        """That of pick n. A refused pick and a stop at the threshold belong to the end."""
        return self.course.moments[n] if n < len(self.course.moments) else self.end

    def rule_q1_same_problem(self, other: Any) -> None:
        """A stored sequence stands for a Python oracle, so it is compared on the calls that were made."""
        mine, theirs = self.problem, Problem(other)
        field = mine.difference(theirs)
        require(not field, "Q1", f"the problems differ in {field}")
        if mine.oracle != "sequence":
            same = (mine.oracle, mine.values) == (theirs.oracle, theirs.values)
            require(same, "Q1", "the problems differ in oracle")
        elif theirs.oracle != "none":
            require(self.result.reason != "oracle-raised", "Q1", "the supplied oracle cannot raise an error")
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
        is_listed = result.extensions == sorted({*self.problem.extensions, *self.practices})
        require(is_listed, "S1", "extensions differs from what the problem and the events use")

    def rule_s1_inadmissible(self) -> None:
        self._require_shape()
        result, evidence = self.result, self.evidence
        claims = [result.trace, result.deltas, result.floors, result.state]
        claims += [result.best_scores, result.log_best_scores, self.is_campaign]
        hints = [evidence.whole, evidence.tables is not None, evidence.steps, evidence.state]
        require(not any(claims + hints), "S1", "an inadmissible model has no trace, event, state or proof")

    def rule_v4_refutation(self) -> None:
        kernel = entries(self.problem.kernel, self.problem.points)
        REFUTATIONS[self.result.reason](kernel, self.problem.count, self.result.witness or Witness([], []))

    def rule_t1_trace(self) -> None:
        self.course, failed = Course(self.problem), self.problem.failed
        opening = [event[:2] for event in self.events[: len(failed)]]
        require(opening == [("fail", j) for j in failed], "T1", "the problem's failures do not come first")
        for place, event in enumerate(self.events):
            self.course.play(event, f"event {place}" if self.is_campaign else "the run")
        is_scored = self.stopped or self.result.refused is not None
        self.end = self.course.moment(self.course.assumption if is_scored else [])
        is_left = [item[:2] for item in self.course.trace] == self.result.trace
        require(is_left, "T1", "the trace is not what the initial data and the events leave")

    def rule_t2_observations(self) -> None:
        if self.problem.oracle == "none" and self.is_campaign:
            return  # the events are the only record of what was measured
        later = {event.practice for event in self.events[len(self.problem.failed) :]}
        only_picks = later <= {None, "batches", "failing_regions"}
        require(only_picks, "T2", "an oracle answers picks only, once and for all")
        for n, (j, y) in self.course.answers.items():
            value = self.problem.observe(n, j)
            fault = "has a value for this pick" if y is None else "does not give this value"
            require((value if finite(value) else None) == y, "T2", f"the oracle {fault}", n, j)

    def rule_t3_picks(self) -> None:
        problem, result = self.problem, self.result
        counted = len(self.calls) == len(result.deltas) == len(result.floors)
        require(counted, "T3", "there must be one delta and one floor for each pick")
        counted = len(self.evidence.steps) == len(self.picks) + self.stopped
        require(counted, "T3", "there must be one step for each pick, and one for a stop at the threshold")
        for n, (j, _, _) in enumerate(self.picks):
            require(self.course.eligible(self._moment(n), j), "T3", "the pick is not eligible", n, j)
            listed = problem.selector != "replay" or problem.replay[n : n + 1] == [j]
            require(listed, "T3", "the pick is not the replay's", n, j)

    def rule_s1_status(self) -> None:
        self._require_shape()
        result, course, t = self.result, self.course, self.t
        state_at: int | None = t
        call = [*course.stops, *course.waiting.values(), len(self.calls)][0]  # where the run ends
        if result.status == "posterior-solve-unavailable":
            require(t >= 1, "S1", "there is no solve at t = 0")
            state_at = t - 1 if t > self.s and not self.is_campaign else None
        elif call < len(self.calls):
            require(result.unobserved == self.calls[call], "S1", "unobserved is not the pick without a value")
        else:
            require(result.unobserved is None, "S1", "unobserved names a pick, but each has its value")
            ended = result.reason == "horizon-reached"
            require((t >= self.problem.horizon) == ended, "S1", "the horizon is reached exactly when t >= N")
        require((result.state and result.state.t) == state_at, "S1", f"the state must be at t = {state_at}")
        require(self._reason_holds(call), "S1", f"the reason {result.reason} does not hold")

    def _reason_holds(self, call: int) -> bool:
        problem, reason, eligible = self.problem, self.result.reason, partial(self.course.eligible, self.end)
        if reason == "tolerance-exceeded":
            return problem.selector == "replay" and problem.tolerance is not None
        if self.stopped:
            return problem.stop_below is not None and any(map(eligible, range(problem.count)))
        if reason == "no-usable-pick":
            return problem.selector == "replay" and not any(map(eligible, problem.replay[call : call + 1]))
        if reason == "no-eligible-candidate":
            return not any(map(eligible, range(problem.count)))
        if self.result.unobserved is None or (self.course.stops and problem.oracle == "none"):
            return True  # without an oracle, the record alone says why a pick got no value
        if reason == "oracle-raised":  # only a Python oracle can, and it is stored as what it had returned
            return problem.oracle == "sequence" and len(problem.values) == call
        value = problem.observe(call, self.result.unobserved)
        return not finite(value) if reason == "oracle-not-finite" else value is None

    def rule_a3_tolerance(self) -> None:
        tolerance, rule = self.problem.tolerance, "A2" if self.problem.selector == "exact" else "A3"
        for n, (j, delta, _) in enumerate(self.picks):
            require(delta >= 0, "A3", "delta is negative", n, j)
            allowed = tolerance is None or delta <= tolerance or n == len(self.recorded)
            require(allowed, rule, "delta is more than the selector allows", n, j)

    def rule_v2_kernel(self) -> None:
        problem, whole, proofs = self.problem, self.evidence.whole, self.evidence.tables
        if whole:
            rule_v3_matrix_proof(entries(problem.kernel, problem.points), problem.count, whole)
            return
        covered = proofs is not None and len(proofs) == len(problem.tables)
        require(covered, "V2", "there must be one matrix proof for each table")
        for leaf in problem.kernel.leaves():
            covered = leaf.type == "matrix" or psd_by_theorem(leaf)
            require(covered, "V2", f"lemma K1 does not cover this {leaf.type} kernel")
        for table, proof in zip(problem.tables, proofs or [], strict=True):
            rule_v3_matrix_proof(entries(table, []), problem.count, proof)

    def rule_s2_singular(self) -> None:
        history = self.views[-1].history
        require_null(history.covariance(history.rows), self.t, self.result.witness or Witness([], []), "S2")

    def _scores(self, posterior: Posterior, n: int, hints: Step) -> Scores:
        moment, pick = self._moment(n), self.picks[n] if n < len(self.picks) else None
        acquisition = self.problem.acquisition(self.course.values(moment))
        least = self.problem.selector == "exact" and n < len(self.recorded)
        return Scores(posterior, acquisition, partial(self.course.eligible, moment), pick, hints, n, least)

    def rule_s3_definite(self) -> None:
        for n, hints in enumerate(self.evidence.steps):
            stretch, t, *_ = self._moment(n)
            self.steps.append(self._scores(Posterior(self.views[stretch], t, hints.factors, n), n, hints))
        if state := self.result.state:
            self.final = Final(Posterior(self.views[-1], state.t, self.evidence.state, None), state)
        require(state or not self.evidence.state, "S3", "factors are listed for a state that is not there")

    def rule_a1_ties(self) -> None:
        for scores in self.steps:
            scores.rule_a1_ties()

    def rule_a4_floors(self) -> None:
        for scores in self.steps:
            scores.rule_a4_floors()

    def rule_s1_past_tolerance(self) -> None:
        last, tolerance = self.steps[-1], self.problem.tolerance
        last.require_rival(self.picks[-1], tolerance, 1, "S1", "the rival leads by more")

    def rule_s4_threshold(self) -> None:
        level = Level("S4", "stop_below", self.problem.stop_below)
        for n, scores in enumerate(self.steps):
            if not scores.pick:
                scores.add_ceiling(level)
            elif self.course.must_stop(self._moment(n)):
                scores.require_leader(level, 1)
        uncovered = self.result.reason == "no-usable-pick"  # no item of the evidence is about this step
        if self.final and uncovered and self.course.must_stop(self.end):
            n = len(self.steps)
            last = self._scores(self.final.posterior, n, Step([], [], None, None))
            eligible = filter(last.eligible, range(self.problem.count))
            passed = any(not shortcoming(last.above(j, level), 1) for j in eligible)
            require(passed, "S4", "no eligible score is shown to exceed stop_below", n)

    def rule_a5_a6_best_scores(self, rule: str, enclosures: Sequence[list[Fraction] | None]) -> None:
        logarithmic = rule == "A6"
        require(len(enclosures) == len(self.steps), rule, "there must be one enclosure for each step")
        require(not (logarithmic and self.problem.is_ucb), rule, "these scores have no logarithm")
        for scores, ends in zip(self.steps, enclosures, strict=False):
            if ends:
                scores.require_leader(Level(rule, "the lower end", ends[0], logarithmic))
                scores.add_ceiling(Level(rule, "the upper end", ends[1], logarithmic))

    def sweep(self, sieve: Sieve) -> None:
        """The rules that concern every candidate."""
        count, result, state = self.problem.count, self.result, self.result.state
        sized = not state or len(state.mean) == len(state.variance) == count
        require(sized, "E1", "the state has not M entries")
        if self.problem.stop_below is not None:
            self.rule_s4_threshold()
        for rule, enclosures in (("A5", result.best_scores), ("A6", result.log_best_scores)):
            if enclosures is not None:
                self.rule_a5_a6_best_scores(rule, enclosures)
        hold(count)
        by_history: dict[History, list[Scores]] = {views.history: [] for views in self.views}
        for scores in self.steps:
            by_history[scores.posterior.history].append(scores)
        for history, steps in by_history.items():
            final = self.final if history is self.views[-1].history else None
            rivals, ends = sieve.of_list(steps, final, count) if steps or final else ((), ())
            for j, left in rivals:
                announce("Comparing the rivals", j, count)
                for scores in left:
                    scores.rule_a1_a2_rival(j)
            if final:
                rule_e1_enclosures(final, ends)
