"""What each status promises, what it does not, and what it returns."""

from typing import NamedTuple

from certified_gp.status import Status


class Promise(NamedTuple):
    meaning: str
    promises: str
    does_not_promise: str
    returns: str


PROMISES = {
    Status.COMPLETE: Promise(
        "The trace holds N observations, and their posterior exists.",
        "The model is admissible. Every C_t on the way was proved positive definite, the last one too, and "
        "each pick scores within its recorded δ of the best candidate.",
        "That the best site was found, that regret is small, or that the model fits whatever made the data.",
        "The whole trace, the state after N observations, and one δ for each pick.",
    ),
    Status.INADMISSIBLE_MODEL: Promise(
        "The problem failed validation, so nothing was computed.",
        "The named rule is broken, or, for kernel-psd-undecided, could not be confirmed. No posterior was "
        "computed and the oracle was never called.",
        "That this is the only fault: validation stops at the first one.",
        "No trace and no state. A kernel that is refuted comes with a witness.",
    ),
    Status.POSTERIOR_SOLVE_UNAVAILABLE: Promise(
        "C_t = K_t + σ²I was not proved positive definite.",
        "The model is admissible, and no jitter, pseudoinverse or clipping stood in for the solve. With "
        "covariance-singular, C_t is proved singular.",
        "That the data are wrong. Nor, with covariance-undecided, that C_t is singular.",
        "The trace, with the observation that broke the solve, and the last valid state. If the initial data "
        "broke it, there is no state.",
    ),
    Status.ACQUISITION_INCONCLUSIVE: Promise(
        "The posterior exists, but no pick was certified.",
        "The state is valid for the whole trace, and no oracle call was spent on an uncertified pick.",
        "That the scores tie, or that no candidate is best. A tie that is proved goes to the least index, "
        "and the search goes on.",
        "The trace and its state, with the δ of the earlier picks only.",
    ),
    Status.OBSERVATION_UNAVAILABLE: Promise(
        "A pick was certified, but the oracle gave no finite value for it.",
        "The state is valid for the whole trace. The oracle was asked once; no value was made up, and no "
        "other candidate was tried.",
        "Anything about the value at that site. Nor that the gap is harmless: if high values are the ones "
        "that go missing, the state is no true posterior.",
        "The trace and its state, unchanged by the failed call. The δ of the unobserved pick is recorded.",
    ),
}
