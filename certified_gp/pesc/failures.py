"""Why PESC gives no scores. Its own reasons fall under the statuses that the search already has."""

from enum import StrEnum

from certified_gp.records import Stop, Witness
from certified_gp.status import Reason, Status


class PescReason(StrEnum):
    """Stable codes, used beside those of `Reason`.

    - `scored` (`complete`): `score` has every score.
    - `steps-taken` (`complete`): `run` made all of its picks.
    - `minimizer-identified` (`complete`): `run` stopped early, since the model leaves no real doubt about
      x*.
    - `invalid-minimizers` (`inadmissible-model`): A given minimiser is not the index of a candidate, or the
      list is empty.
    - `floats-insufficient` (`posterior-solve-unavailable`): The posterior does not fit into doubles. Change
      the units, or give `minimizers` to `score`.
    - `no-feasible-candidate` (`acquisition-inconclusive`): Data without noise show that every candidate
      breaks a constraint.
    - `impossible-minimizer` (`acquisition-inconclusive`): Data without noise rule out a given x*.
    - `ep-not-converged` (`acquisition-inconclusive`): The sites still moved after the last sweep allowed.
    - `ep-not-finite` (`acquisition-inconclusive`): A site overflowed or became undefined.
    - `improper-cavity` (`acquisition-inconclusive`): With one site taken out, what remained had no positive
      variance, so that site could not be refitted.
    - `improper-approximation` (`acquisition-inconclusive`): The sites together left no Gaussian with a
      positive variance.
    - `invalid-variance` (`acquisition-inconclusive`): In floating point, a candidate's variance came out
      negative.
    - `proof-undecided` (`acquisition-inconclusive`): EP seemed to settle, but that was not proved within the
      bits allowed.
    """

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


def require_proved(proved: object, obstacle: str) -> None:
    if not proved:
        raise Failure(PescReason.PROOF_FAILED, obstacle)
