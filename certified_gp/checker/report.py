"""What a check found, and how it is shown."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from decimal import Context
from enum import StrEnum
from fractions import Fraction
from typing import Any

from .limits import size


def quote(value: Any) -> str:
    """Someone else's text, shortened, with control characters spelled out."""
    if not isinstance(value, str):
        return "null" if value is None else f"a value of type {type(value).__name__}"
    return repr(value[:200]) + "..." * (len(value) > 200)


def show(value: object) -> str:
    """A number for people: exact if that is short, else marked as rounded."""
    if not isinstance(value, Fraction):
        return "null" if value is None else str(value)
    rounded = Context(prec=17).divide(value.numerator, value.denominator)
    return str(rounded) if Fraction(rounded) == value else str(value) if size(value) < 60 else f"~{rounded}"


def brief(values: Sequence[Any]) -> str:
    return f"[{', '.join(map(show, values[:6]))}{', ...' if len(values) > 6 else ''}]"


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    MALFORMED = "malformed"
    UNDECIDED = "undecided"

    def __bool__(self) -> bool:
        if self is Verdict.UNDECIDED:
            raise TypeError("an undecided check has no truth value: compare its verdict with 'proved'")
        return self is Verdict.PROVED


EXIT_CODES = {Verdict.PROVED: 0, Verdict.REFUTED: 1, Verdict.MALFORMED: 2, Verdict.UNDECIDED: 7}
NOT_CHECKED = "the result's prose, and whether the problem and its data are authentic"


@dataclass(frozen=True)
class Claim:
    """A claim under a rule of the format. Steps count the picks from 0, after the initial data."""

    rule: str
    text: str
    step: int | None = None
    candidate: int | None = None

    def __str__(self) -> str:
        step = "" if self.step is None else f", step {self.step}"
        candidate = "" if self.candidate is None else f", candidate {self.candidate}"
        return f"{self.rule}{step}{candidate}: {self.text}"


@dataclass
class Report:
    """A check stops at the first claim that it cannot prove, and leaves the later ones open."""

    verdict: Verdict = Verdict.UNDECIDED
    message: str = ""
    problem: dict[str, str] = field(default_factory=dict)
    result: str | None = None
    proved: list[Claim] = field(default_factory=list)
    refuted: list[Claim] = field(default_factory=list)
    open: list[Claim] = field(default_factory=list)
    work: int = 0

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"verdict": self.verdict.value, "exit_code": self.exit_code}

    def __str__(self) -> str:
        lines = [f"{name:15}{text}" for name, text in self.problem.items()]
        if self.result is not None:
            lines += [f"{'result':15}{self.result}", f"{'not checked':15}{NOT_CHECKED}", ""]
        for name in ("proved", "refuted", "open"):
            lines += [f"{name:9}{claim}" for claim in getattr(self, name)]
        return "\n".join([*lines, f"{self.verdict.value.upper()}: {self.message}"])
