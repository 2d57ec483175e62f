"""The rules about a run with refits, batches, failures, unplanned experiments or corrections.

They are numbered in proofs/campaigns.md. They find the model and the history of each pick, and the ordinary
rules then judge the pick on those.
"""

from collections import Counter, defaultdict
from functools import cached_property, partial
from itertools import chain
from typing import Any

from .acquisitions import Acquisition
from .campaign_events import PRACTICES, Course, Event, Moment, read_event
from .certificate import REASONS, Pick
from .limits import require, spend
from .matrices import Plan
from .posterior import History, Posterior, Views
from .reading import items
from .report import HEADLINE, NOT_CHECKED, counted, digest, show, spread
from .rules import RunCertificate
from .scores import Scores


def _own_noise(problem: Any) -> list[bool]:
    return ["noise_variance" in item for item in problem.get("initial", [])]


def _taken_as_given(events: list[Event]) -> dict[str, str]:
    """Whoever chooses these can make almost any pick the best, so none of them may hide behind another."""
    found: dict[str, list[str]] = defaultdict(list)
    if fits := [event.fit for event in events if event.fit]:
        lengths, variances, noises, means = zip(*fits, strict=True)
        found["fits"] = [
            f"mean {spread(means)}",
            f"variance {spread(variances)}",
            f"noise_variance {spread(noises)}",
            f"lengthscale {spread([*chain(*lengths)])}",
        ]
    if assumed := [y for event in events for y in event.assumed]:
        found["stand-ins"] = [spread(assumed)]
    step = 0
    for kind, j, y, *_ in events:
        step += kind == "ask"
        if kind == "fail":
            found["given up"].append(f"candidate {j}, after {counted(step, 'pick')}")
        elif kind in ("correct", "unplanned"):
            value = (
                "was taken back" if y is None else f"{'became' if kind == 'correct' else 'gave'} {show(y)}"
            )
            found[PRACTICES[kind]].append(f"candidate {j} {value}, after {counted(step, 'pick')}")
    return {name: "\n".join(lines) for name, lines in found.items()}


class CampaignCertificate(RunCertificate):
    def __init__(self, problem: Any, result: Any, evidence: Any) -> None:
        self.events = items(result["events"], "events", read_event)
        super().__init__(problem, {key: value for key, value in result.items() if key != "events"}, evidence)
        self.own, self.events_digest = _own_noise(problem), digest(result["events"])
        self.calls = [event.candidate for event in self.events if event.kind == "ask"]
        bounds = zip(self.calls, self.result.deltas, self.result.floors, strict=False)
        self.recorded = [Pick(*pick) for pick in bounds]
        self.picks = self.recorded + ([self.result.refused] if self.result.refused else [])
        self.practices = {event.practice for event in self.events if event.practice}
        self.problem.extensions = sorted({*self.problem.extensions, *self.practices})

    def describe(self) -> tuple[dict[str, str], dict[str, str]]:
        """It is asked before any rule has run, so it only reads."""
        problem, result = super().describe()
        counts = Counter(event.kind for event in self.events)
        result["events"] = ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "none"
        result |= _taken_as_given(self.events)
        result["events digest"] = self.events_digest
        if self.problem.oracle == "none":
            problem["oracle"] = "none, so the events are the only record of what was measured"
        if self.result.unobserved is not None:
            cause = (
                "The run ended with no value for" if counts["stop"] else "The campaign is open, and waits for"
            )
            result["status"] = (
                f"{result['status'].splitlines()[0]}\n{cause} candidate {self.result.unobserved}."
            )
        caveats = ["Each pick is judged on the values as they stood when it was made."]
        if counts["correct"]:
            caveats.append(f"The record has {counted(counts['correct'], 'correction')} of those values.")
        if failed := {event.candidate for event in self.events if event.kind == "fail"}:
            caveats.append(
                f"The campaign gave up {counted(len(failed), 'candidate')}, which no later pick had to beat."
            )
        if counts["fit"]:
            result[NOT_CHECKED] += "\nhow the recorded fits were found; other fits would give other picks"
            caveats.append("The models are recorded fits, which are NOT certified.")
        if "batches" in self.practices:
            result[NOT_CHECKED] += "\nhow the stand-in values were found; others would give other picks"
            caveats.append("Picks that still waited count with recorded stand-in values, NOT certified.")
        result[HEADLINE] = "\n".join([result[HEADLINE] if self.picks else "No pick was made.", *caveats])
        return problem, result

    def answers(self) -> list[Any]:
        return []  # the trace is not in the order of the picks

    def plan(self) -> Plan:
        validation, *ordinary = super().plan()
        replaced = (
            self.rule_t1_initial_data,
            self.rule_t2_observations,
            self.rule_t3_picks,
            self.rule_s1_status,
        )
        events = {
            "J1": "the events can happen in this order, and leave the trace",
            "J2": "each recorded fit is a valid model; that it fits the data is not claimed",
        }
        return [
            validation,
            (events, self.rule_j1_events),
            ({"J3": "if the problem has an oracle, each later value is the oracle's"}, self.rule_j3_oracle),
            ({"J4": "each pick was eligible when it was made, and has its delta"}, self.rule_j4_picks),
            ({"J5": "the result holds what its status prescribes"}, self.rule_j5_status),
            *(item for item in ordinary if item[1] not in replaced),
        ]

    def rule_q1_same_problem(self, other: Any) -> None:
        super().rule_q1_same_problem(other)
        require(self.own == _own_noise(other), "Q1", "the problems differ in which data have their own noise")

    def rule_j1_events(self) -> None:
        valid = self.result.reason not in REASONS["inadmissible-model"]  # rule V1 has gone by the reason
        require(valid, "J1", "an inadmissible model has no events")
        self.course = Course(self.problem, self.own)
        for place, event in enumerate(self.events):
            self.course.rule_j1_event(event, place)
        self.end = self.course.moment([])
        trace = [item[:2] for item in self.course.trace]
        require(trace == self.result.trace, "J1", "the trace is not the one that the events leave")

    def rule_j3_oracle(self) -> None:
        if self.problem.oracle != "none":
            require(self.practices <= {"batches"}, "J3", "an oracle answers picks only, once and for all")
            for n, j, y in self.course.answers:
                require(self.problem.observe(n, j) == y, "J3", "the oracle does not give this value", n, j)

    def rule_j4_picks(self) -> None:
        problem, result = self.problem, self.result
        counted = len(self.calls) == len(result.deltas) == len(result.floors)
        counted = counted and len(self.evidence.steps) == len(self.picks) + self.stopped
        require(counted, "J4", "each pick must have one delta, one floor and one step of evidence")
        for n, (j, _, _) in enumerate(self.picks):
            require(self._eligible(self._moment(n), j), "J4", "the pick is not eligible", n, j)
            listed = problem.selector != "replay" or problem.replay[n : n + 1] == [j]
            require(listed, "J4", "the pick is not the replay's", n, j)

    def rule_j5_status(self) -> None:
        self._require_shape()
        result, course = self.result, self.course
        if result.status == "posterior-solve-unavailable":
            require(self.t >= 1 and not result.state, "J5", "a failed solve has observations and no state")
            return
        require((result.state and result.state.t) == self.t, "J5", f"the state must be at t = {self.t}")
        unanswered = course.stops + [(n, j) for j, n in course.waiting.items()]
        self.call, unobserved = unanswered[0] if unanswered else (len(self.calls), None)
        require(result.unobserved == unobserved, "J5", "unobserved is not the pick that lacks its value")
        if unobserved is None:
            ended = result.reason == "horizon-reached"
            require(
                (self.t >= self.problem.horizon) == ended, "J5", "the horizon is reached exactly at t >= N"
            )
        # Without an oracle, the record alone says why a pick got no value.
        recorded = bool(course.stops) and self.problem.oracle == "none"
        require(recorded or self._reason_holds(), "J5", f"the reason {result.reason} does not hold")

    def _moment(self, n: int) -> Moment:
        """That of pick n. A refused pick and a stop at the threshold belong to the end."""
        return self.course.moments[n] if n < len(self.course.moments) else self.end

    def _eligible(self, moment: Moment, j: int) -> bool:
        return 0 <= j < self.problem.selectable and self.problem.points.point_key(j) not in moment.excluded

    @cached_property
    def history(self) -> History:
        """The ordinary rules ask for this, and for `eligible` and `acquisition`, only about the end."""
        return History(*self.course.stretches[self.end.stretch])

    def eligible(self, j: int, t: int) -> bool:
        return self._eligible(self.end, j)

    def _acquisition(self, moment: Moment) -> Acquisition:
        spend(10 * moment.t)
        history = self.course.stretches[moment.stretch].observations[: moment.t]
        return self.problem.kind.for_step(self.problem, [item.y for item in history])

    def rule_s3_definite(self) -> None:
        state, picks = self.result.state, [*self.picks, None]
        views = [Views(History(*stretch), self.evidence.factors) for stretch in self.course.stretches]
        for n, (pick, hints) in enumerate(zip(picks, self.evidence.steps, strict=False)):
            moment, least = self._moment(n), self.problem.selector == "exact" and n < len(self.recorded)
            posterior = Posterior(views[moment.stretch], moment.t, hints.factors, n)
            eligible = partial(self._eligible, moment)
            self.steps.append(Scores(posterior, self._acquisition(moment), eligible, pick, hints, n, least))
        if state:
            self.final = Posterior(views[self.end.stretch], self.t, self.evidence.state, None), state
        require(state or not self.evidence.state, "S3", "factors are listed for a state that is not there")
