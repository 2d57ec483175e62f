"""What a check found."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any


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


@dataclass(frozen=True)
class Claim:
    """A claim under a rule of the format. Steps count the picks from 0, after the initial data."""

    rule: str
    text: str
    step: int | None = None
    candidate: int | None = None

    def __str__(self) -> str:
        places = [
            f", {name} {n}"
            for name, n in (("step", self.step), ("candidate", self.candidate))
            if n is not None
        ]
        return f"{self.rule}{''.join(places)}: {self.text}"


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
        lines += [f"{'result':15}{self.result}", ""] * (self.result is not None)
        lines += [
            f"{name:9}{claim}" for name in ("proved", "refuted", "open") for claim in getattr(self, name)
        ]
        return "\n".join([*lines, f"{self.verdict.value.upper()}: {self.message}"])
