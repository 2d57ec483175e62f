"""Lessons on the reasons that only PESC gives. Every outcome that is shown comes from running the problem."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from certified_gp.formats.pesc_file import pesc_from_dict
from certified_gp.pesc import results, scoring, search
from certified_gp.pesc.failures import PescReason
from certified_gp.report.lessons.notation import labelled, paragraph

_TERMS = (
    "PESC looks for the minimiser: the candidate with the lowest objective f among those that are feasible, "
    "which means that every constraint c is 0 or more. It samples some possible minimisers, and asks how "
    "much each would reduce the variance at every candidate. It answers by expectation propagation (EP), an "
    "iteration that replaces each condition on the minimiser by a Gaussian factor, called a site."
)


@dataclass(frozen=True)
class PescLesson:
    """`problem` is a PESC file, if an example is known. `changed` replaces some keys, as `change` says."""

    reason: PescReason
    idea: str
    text: str = ""
    command: str = ""
    problem: Mapping[str, Any] = field(default_factory=dict)
    change: str = ""
    changed: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        status = self.reason.status
        heading = f"{self.reason}: a PESC reason, with the status {status} (exit code {status.exit_code})"
        lines = [heading, "=" * len(heading), *paragraph(_TERMS), "", *paragraph(self.idea)]
        if self.problem:
            lines += self._section(
                "An example", f"{self.text} `certified-gp pesc {self.command}` returns:", {}
            )
            lines += self._section("One change", f"{self.change} Then it returns:", self.changed)
            lines += ["", 'With --json, the key "problem" holds this example as a PESC file.']
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        status, lesson = self.reason.status, dict[str, Any](name=self.reason.value, idea=self.idea)
        if self.problem:
            lesson.update(
                command=f"pesc {self.command}", problem=self.problem, result=self._result({}).to_dict()
            )
            lesson["change"] = {"description": self.change, "result": self._result(self.changed).to_dict()}
        return {"status": status.value, "exit_code": status.exit_code, "lessons": [lesson]}

    def _result(self, changes: Mapping[str, Any]) -> results.ScoresOutcome | results.RunOutcome:
        problem = pesc_from_dict({**self.problem, **changes})
        if self.command == "run":
            return search.run(problem)
        return scoring.score(problem, certify="--floats" not in self.command)

    def _section(self, title: str, text: str, changes: Mapping[str, Any]) -> list[str]:
        result = self._result(changes)
        lines = paragraph(text) + labelled("status", f"{result.status} ({result.reason})")
        return ["", title, *(f"  {line}" for line in lines + labelled("message", result.message))]


def _task(
    noise: Any, seen: Mapping[int, Any], oracle: list[int] | None = None, **more: Any
) -> dict[str, Any]:
    return {
        "kernel": {"type": "rbf", "lengthscale": 1},
        "noise_variance": noise,
        "initial": [{"index": index, "y": y} for index, y in seen.items()],
        **({} if oracle is None else {"oracle": {"type": "table", "values": oracle}}),
        **more,
    }


_BASE = {
    "format": "certified-gp/pesc/1",
    "candidates": [0, 1, 2],
    "objective": _task("0.1", {0: 1}),
    "constraints": [_task("0.1", {})],
    "minimizers": [1],
}
_BASE_TEXT = (
    "The candidates are 0, 1 and 2. Both f and c have an RBF kernel and the noise variance 0.1, and f(0) was "
    "observed to be 1. The given minimiser is candidate 1."
)
_SAMPLED = {key: value for key, value in _BASE.items() if key != "minimizers"}
_SEARCH_TEXT = "At the candidates 0, 1 and 2, the oracles give f = 1, 2, 3 and c = −1, 1, 1."
_SHARED = _task("0.1", {}, kernel={"type": "constant"})


def _search(noise: Any) -> dict[str, Any]:
    objective, constraint = _task(noise, {}, [1, 2, 3]), _task(noise, {}, [-1, 1, 1])
    return {"objective": objective, "constraints": [constraint], "steps": 5}


_LESSONS = (
    PescLesson(
        PescReason.SCORED,
        "Every candidate has its scores. Unless you asked for floats, each is proved to lie in a narrow "
        "interval. That proof is about the value of PESC's approximation. It does not say how close the "
        "approximation is to the true information.",
        _BASE_TEXT,
        "score",
        _BASE,
        "Allow only 16 bits of precision.",
        {"limits": {"max_precision": 16}},
    ),
    PescLesson(
        PescReason.STEPS_TAKEN,
        "The run made all the picks that were asked for. This does not say that the recommended candidate is "
        "the minimiser. When every task has noise, a run never stops early for lack of things to learn.",
        f"{_SEARCH_TEXT} The model's noise variance is 0.1, and 5 steps are asked for.",
        "run",
        {**_SAMPLED, **_search("0.1")},
        "Take the noise away.",
        _search(0),
    ),
    PescLesson(
        PescReason.MINIMIZER_IDENTIFIED,
        "Some task has no noise, and the model is now all but sure which candidate is the minimiser, so "
        "further observations would be wasted. The claim is only as good as the model: a kernel that is too "
        "smooth can be sure and wrong.",
        f"{_SEARCH_TEXT} There is no noise, and 5 steps are asked for.",
        "run",
        {**_SAMPLED, **_search(0)},
        "Give both tasks the noise variance 0.1.",
        _search("0.1"),
    ),
    PescLesson(
        PescReason.INVALID_MINIMIZERS,
        "`minimizers` must list at least one candidate, by its index. Indices start at 0, and they are not "
        "coordinates. Leave the key out to have minimisers sampled.",
        "There are three candidates, and the given minimiser has the index 3.",
        "score",
        {**_BASE, "minimizers": [3]},
        "Give the index 2.",
        {"minimizers": [2]},
    ),
    PescLesson(
        PescReason.FLOATS_INSUFFICIENT,
        "Minimisers are sampled, and runs are scored, in double precision. An ill-conditioned posterior is "
        "computed with more bits first, but its means and variances must still fit into doubles. Change the "
        "units, or give `minimizers` to `pesc score`, whose proof needs no doubles.",
        "The objective's prior variance is 10⁴⁰⁰, and the largest double is about 10³⁰⁸.",
        "score",
        {
            **_SAMPLED,
            "objective": _task(1, {}, kernel={"type": "rbf", "lengthscale": 1, "variance": "1e400"}),
        },
        "Give candidate 1 as the minimiser, so that nothing is sampled.",
        {"minimizers": [1]},
    ),
    PescLesson(
        PescReason.NO_FEASIBLE_CANDIDATE,
        "Data without noise show that every candidate breaks a constraint, so there is no minimiser to learn "
        "about. This differs from having seen no feasible point yet, which PESC allows.",
        "The constraint was observed without noise to be −1 at all three candidates.",
        "score",
        {**_SAMPLED, "constraints": [_task(0, {0: -1, 1: -1, 2: -1})]},
        "Leave out the observation at candidate 2.",
        {"constraints": [_task(0, {0: -1, 1: -1})]},
    ),
    PescLesson(
        PescReason.IMPOSSIBLE_MINIMIZER,
        "Data without noise rule out a given minimiser: it breaks a constraint, or another candidate is "
        "known to be feasible and lower. Nothing can be conditioned on an event of probability 0.",
        "The constraint was observed without noise to be −1 at candidate 1, which is given as the minimiser.",
        "score",
        {**_BASE, "constraints": [_task(0, {1: -1})]},
        "Give candidate 2 as the minimiser.",
        {"minimizers": [2]},
    ),
    PescLesson(
        PescReason.IMPROPER_CAVITY,
        "To refit a site, EP first takes it out of the approximation. What is left is called the cavity, "
        "and it must have a positive variance. When two conditions pull hard in opposite directions, it may "
        "not. A run leaves such a sampled minimiser out, and stops only if none is left.",
        "One value of c is shared by all candidates, and f(0) was observed to be −3. For candidate 2 to be "
        "the minimiser, c must be 0 or more there, yet it should be negative at the much lower candidate 0.",
        "score",
        {**_BASE, "objective": _task("0.1", {0: -3}), "constraints": [_SHARED], "minimizers": [2]},
        "Give candidate 0 as the minimiser.",
        {"minimizers": [0]},
    ),
    PescLesson(
        PescReason.IMPROPER_APPROXIMATION,
        "A site may have a negative precision, since ruling a candidate out can widen its distribution. If "
        "the sites together leave no Gaussian with a positive variance, EP halves its step and tries again. "
        "This reason says that even a step of 2⁻²⁰ did not help. No small problem is known that does this "
        "with the corrected equations. Try other minimisers, or give the tasks more noise.",
    ),
    PescLesson(
        PescReason.EP_NOT_FINITE,
        "A site overflowed or became undefined. This happens when a given minimiser is so unlikely under the "
        "model that the arithmetic runs out of digits. Check the units and the prior means.",
        "c has no noise, and its prior mean is 10³⁰ standard deviations below 0. Candidate 1 is given as the "
        "minimiser, which requires c ≥ 0 there.",
        "score --floats",
        {**_BASE, "constraints": [_task(0, {}, mean="-1e30")]},
        "Raise the prior mean of c to −3.",
        {"constraints": [_task(0, {}, mean=-3)]},
    ),
    PescLesson(
        PescReason.INVALID_VARIANCE,
        "In floating point, a candidate's variance given the minimiser came out clearly negative or "
        "undefined, so its score has no meaning. In exact arithmetic that cannot happen. Give the tasks "
        "more noise, or use `pesc score` without --floats, which takes as many bits as it needs.",
    ),
    PescLesson(
        PescReason.EP_NOT_CONVERGED,
        "EP refits all sites in each sweep, and stops when they no longer move. It is not guaranteed to get "
        "there. Raise limits.max_sweeps if the last move that the message reports is already small.",
        f"{_BASE_TEXT} Only one sweep is allowed.",
        "score",
        {**_BASE, "limits": {"max_sweeps": 1}},
        "Allow 100 sweeps.",
        {"limits": {"max_sweeps": 100}},
    ),
    PescLesson(
        PescReason.PROOF_FAILED,
        "EP seemed to settle, but the proof that a true fixed point lies nearby, or that every score is "
        "known to 12 decimals, did not go through at the precision allowed. This does not say that the "
        "scores are wrong.",
        f"{_BASE_TEXT} Only 16 bits of precision are allowed.",
        "score",
        {**_BASE, "limits": {"max_precision": 16}},
        "Allow 128 bits.",
        {"limits": {"max_precision": 128}},
    ),
)
PESC_LESSONS = {lesson.reason.value: lesson for lesson in _LESSONS}


def overview_text() -> str:
    text = f"The `pesc` commands have further reason codes, each with a lesson: {', '.join(PESC_LESSONS)}."
    return "\n".join(paragraph(text))
