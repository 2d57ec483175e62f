"""Whole explanations: of the statuses, of one status or lesson, and of a user's problem."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from certified_gp.report.lessons.catalogue import LESSONS, Lesson
from certified_gp.report.lessons.changes import Variation, find_change
from certified_gp.report.lessons.notation import labelled, paragraph
from certified_gp.report.lessons.promises import PROMISES
from certified_gp.report.lessons.walkthrough import Section, trace_lines, walk_through
from certified_gp.search.problem.outcome import SURROGATE_ONLY, Outcome
from certified_gp.search.problem.problem import Problem
from certified_gp.status import Reason, Status

TOPICS = tuple(dict.fromkeys([*map(str, Status), *map(str, Reason), *(lesson.name for lesson in LESSONS)]))
_NOTATION = (
    "The trace lists the t observations so far, and K_t holds the kernel's values between their sites. The "
    "state is each candidate's posterior mean μ and variance v. δ bounds how far a pick's score falls short "
    "of the best. PSD means positive semidefinite. The standard deviation is s = √v. Numbers are exact, "
    "except that one after ≈ is proved to round to the digits shown, and [low, high] is an interval that is "
    "proved to contain the number."
)


@dataclass(frozen=True)
class WorkedProblem:
    name: str
    idea: str
    sections: list[Section]
    outcome: Outcome
    change: tuple[Variation, Outcome] | None

    def lines(self, heading: str) -> list[str]:
        lines = ["", heading, "-" * len(heading), *paragraph(self.idea)]
        for section in [*self.sections, self._closing()]:
            lines += ["", section.title, *(f"  {line}".rstrip() for line in section.lines)]
        return lines

    def to_dict(self) -> dict[str, Any]:
        change = self.change and {
            "description": self.change[0].description,
            "result": self.change[1].to_dict(),
        }
        return {
            "name": self.name,
            "idea": self.idea,
            "problem": self.outcome.problem.to_dict(),
            "sections": list(map(asdict, self.sections)),
            "result": self.outcome.to_dict(),
            "change": change,
        }

    def _closing(self) -> Section:
        if self.change is None:
            return Section("One change", ["None of the single changes that were tried alters this outcome."])
        change, after = self.change
        lines = [*paragraph(change.description), "Run again, it returns:"]
        lines += labelled("status", f"{after.status} ({after.reason})")
        if after.status is Status.INADMISSIBLE_MODEL:
            return Section("One change", lines + labelled("message", after.message))
        return Section("One change", lines + trace_lines(after))


@dataclass(frozen=True)
class Explanation:
    """As text it shows the first worked problem, and lists the others."""

    status: Status
    worked: Sequence[WorkedProblem]

    def __str__(self) -> str:
        promise = PROMISES[self.status]
        heading = f"{self.status} (exit code {self.status.exit_code})"
        lines = [heading, "=" * len(heading), promise.meaning, ""]
        parts = {"It promises": promise.promises, "It does not say": promise.does_not_promise}
        for label, text in {**parts, "It returns": promise.returns}.items():
            lines += labelled(label, text, 17)
        lines += ["", *paragraph(SURROGATE_ONLY), "", *paragraph(_NOTATION)]
        first, *others = self.worked
        lines += ["", *first.lines(first.name)]
        if others:
            lines += ["", "More lessons", "------------"]
            for item in others:
                lines += [
                    f"certified-gp explain {item.name}",
                    *labelled("", item.idea.partition(". ")[0].rstrip(".") + ".", 4),
                ]
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        return {**_promise(self.status), "lessons": [item.to_dict() for item in self.worked]}


def explain_topic(topic: str) -> Explanation:
    """The lessons of one of `TOPICS`: a status, a reason code or a lesson's name."""
    chosen = [lesson for lesson in LESSONS if topic in (lesson.reason.status, lesson.reason, lesson.name)]
    return Explanation(chosen[0].reason.status, list(map(_worked_lesson, chosen)))


def _worked_lesson(lesson: Lesson) -> WorkedProblem:
    sections, outcome = walk_through(lesson.problem)
    change = lesson.change, lesson.change.run(lesson.problem)
    return WorkedProblem(lesson.name, lesson.idea, sections, outcome, change)


def explain_problem(problem: Problem, name: str) -> Explanation:
    sections, outcome = walk_through(problem)
    worked = WorkedProblem(name, problem.description, sections, outcome, find_change(outcome))
    return Explanation(outcome.status, [worked])


def _promise(status: Status) -> dict[str, Any]:
    return {"status": status.value, "exit_code": status.exit_code, **PROMISES[status]._asdict()}


def _lesson_names(status: Status) -> list[str]:
    return [lesson.name for lesson in LESSONS if lesson.reason.status is status]


def overview() -> list[dict[str, Any]]:
    return [{**_promise(status), "lessons": _lesson_names(status)} for status in Status]


def overview_text() -> str:
    lines = paragraph(
        "A search validates its problem. Then it solves for the posterior, picks a candidate and observes "
        "it, over and over, until the trace holds N observations. Each of those four acts can stop it, so it "
        "ends in one of five statuses."
    )
    for status in Status:
        lines += ["", f"{status} (exit code {status.exit_code})", f"  {PROMISES[status].meaning}"]
        lines += labelled("  Lessons:", ", ".join(_lesson_names(status)), 11)
    return "\n".join(
        [
            *lines,
            "",
            "certified-gp explain complete       a status, with one lesson and a list of the others",
            "certified-gp explain two-picks      one lesson, by its name or its reason code",
            "certified-gp explain problem.toml   a small problem of your own",
        ]
    )
