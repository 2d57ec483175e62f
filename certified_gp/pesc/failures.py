"""Why PESC gives no scores. Its own reasons fall under the statuses that the search already has."""

from enum import StrEnum

from certified_gp.records import Stop, Witness
from certified_gp.status import Reason, Status


class PescReason(StrEnum):
    """Stable codes, used beside those of `Reason`."""

    SCORED = "scored"
    STEPS_TAKEN = "steps-taken"
    MINIMIZER_IDENTIFIED = "minimizer-identified"

    INVALID_MINIMIZERS = "invalid-minimizers"

    FLOATS_INSUFFICIENT = "floats-insufficient"

    NO_FEASIBLE_CANDIDATE = "no-feasible-candidate"
    IMPOSSIBLE_MINIMIZER = "impossible-minimizer"
    IMPROPER_CAVITY = "improper-cavity"
    IMPROPER_APPROXIMATION = "improper-approximation"
    EP_NOT_FINITE = "ep-not-finite"
    EP_NOT_CONVERGED = "ep-not-converged"
    INVALID_VARIANCE = "invalid-variance"
    PROOF_FAILED = "proof-undecided"

    @property
    def status(self) -> Status:
        return _STATUSES.get(self, Status.ACQUISITION_INCONCLUSIVE)


_STATUSES = {
    PescReason.SCORED: Status.COMPLETE,
    PescReason.STEPS_TAKEN: Status.COMPLETE,
    PescReason.MINIMIZER_IDENTIFIED: Status.COMPLETE,
    PescReason.INVALID_MINIMIZERS: Status.INADMISSIBLE_MODEL,
    PescReason.FLOATS_INSUFFICIENT: Status.POSTERIOR_SOLVE_UNAVAILABLE,
}


class Failure(Exception):
    """Carries a reason up to `score` or `run`, which return it as a status. It never reaches a user."""

    def __init__(
        self,
        reason: PescReason | Reason,
        message: str,
        witness: Witness | None = None,
        error: Exception | None = None,
    ) -> None:
        super().__init__(message)
        self.reason, self.message, self.witness, self.error = reason, message, witness, error

    @classmethod
    def of(cls, stop: Stop, task: str) -> "Failure":
        return cls(stop.reason, f"{task}: {stop.message}", stop.witness, stop.error)

    def at_minimizer(self, star: int) -> "Failure":
        return Failure(self.reason, f"With candidate {star} as the minimiser, {self.message}.")
