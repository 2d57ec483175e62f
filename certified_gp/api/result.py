"""The result of a search, with the ways to save and show it."""

from pathlib import Path
from typing import Any, Self

from certified_gp.formats.certificate import write_certificate
from certified_gp.model.outcome import Outcome
from certified_gp.report.summary import summary
from certified_gp.search.justification import certificate


class Result(Outcome):
    """A `status` with its `reason`, the `trace` and its `indices`, `deltas`, and the last valid `state`."""

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        return cls(**vars(outcome))

    def certificate(self) -> dict[str, Any]:
        """A self-contained certificate, which `certified_gp.check` verifies."""
        return certificate(self)

    def save_certificate(self, path: str | Path) -> None:
        write_certificate(self.certificate(), path)

    def __str__(self) -> str:
        return summary(self)

    def __repr__(self) -> str:
        return f"Result({self.status}, {self.reason}, {len(self.trace)} observations)"
