"""The audit of one or more steps, as data that can be pickled."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from certified_gp.auditing.digits import Accuracy
from certified_gp.auditing.findings.finding import OBSERVED_RIVAL
from certified_gp.auditing.verdicts import AuditVerdict, StepAudit
from certified_gp.search.problem.outcome import SURROGATE_ONLY


@dataclass(frozen=True, repr=False)
class AuditOutcome:
    """One or more audited steps. `notes` are about the logs, not about any step."""

    steps: tuple[StepAudit, ...]
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> AuditVerdict:
        return max((step.verdict for step in self.steps), key=lambda verdict: verdict.severity)

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy.worst(step.accuracy for step in self.steps)

    @property
    def healthy(self) -> bool:
        return all(step.healthy for step in self.steps)

    @property
    def counts(self) -> dict[AuditVerdict, int]:
        found = Counter(step.verdict for step in self.steps)
        return {verdict: found[verdict] for verdict in AuditVerdict if verdict in found}

    def exit_code(self, min_digits: float | None = None) -> int:
        """2 if a step could not be read, else 1 for a fault, 7 if something stayed open, and 0."""
        if any(step.error is not None for step in self.steps):
            return 2
        if any(step.has_fault(min_digits) for step in self.steps):
            return 1
        return 7 if any(_is_open(step, min_digits) for step in self.steps) else 0

    def to_dict(self) -> dict[str, Any]:
        """What `certified-gp audit --json` prints."""
        return {
            "verdict": self.verdict.value,
            "accuracy": self.accuracy.value,
            "healthy": self.healthy,
            "steps": [step.to_dict() for step in self.steps],
            "notes": list(self.notes),
            "scope": SURROGATE_ONLY,
        }


def _is_open(step: StepAudit, min_digits: float | None) -> bool:
    likelihood_only = (
        step.log_likelihood_digits is not None and step.prediction_accuracy is Accuracy.NOT_MEASURED
    )
    if min_digits is not None and None in (step.mean_digits, step.variance_digits) and not likelihood_only:
        return True
    unjudged = step.verdict is AuditVerdict.POSTERIOR_ONLY and step.accuracy is not Accuracy.ACCURATE
    return (
        step.verdict is AuditVerdict.UNDECIDED
        or OBSERVED_RIVAL in step.codes
        or (unjudged and min_digits is None)
    )
