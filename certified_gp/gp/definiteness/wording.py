"""A decision on a matrix, in words."""

from fractions import Fraction

from certified_gp import kernels
from certified_gp.gp.definiteness.decision import MAX_ELIMINATION, Decision
from certified_gp.gp.definiteness.refutation import quadratic_form
from certified_gp.gp.prior.precision import FIRST_BITS
from certified_gp.numbers.arithmetic.balls import enclosure, working_precision
from certified_gp.numbers.exact.scalars import brief, exact_text, finite, round_up
from certified_gp.records import Stop
from certified_gp.status import Reason, Verdict


def kernel_fault(decision: Decision | None) -> Stop | None:
    """Why a kernel that no theorem covers is not admitted, if it is not."""
    if decision is None or decision.is_psd:
        return None
    reason = {
        Verdict.INDEFINITE: Reason.KERNEL_INDEFINITE,
        Verdict.NOT_SYMMETRIC: Reason.KERNEL_NOT_SYMMETRIC,
    }
    return Stop(reason.get(decision.verdict, Reason.KERNEL_UNDECIDED), describe(decision), decision.witness)


def describe(decision: Decision) -> str:
    """A verdict on a matrix in words, with what to do about a bad one."""
    prior, witness = decision.prior, decision.witness
    if decision.is_psd:
        rank = prior.size - len(decision.nulls.eliminated)
        singular = f"positive semidefinite and singular, with rank {rank}"
        return (
            f"The {prior.size} × {prior.size} matrix is "
            f"{singular if rank < prior.size else 'positive definite'}."
        )
    if witness is None:
        return (
            "The kernel matrix was neither proved PSD nor refuted. Use a kernel that a theorem makes PSD, or "
            f"raise limits.max_precision. Beyond float64, at most {MAX_ELIMINATION:,} rows can be decided."
        )
    if decision.verdict is Verdict.NOT_SYMMETRIC:
        i, j = witness.indices
        values = ""
        if isinstance(prior.kernel, kernels.Matrix):
            a, b = prior.kernel.values.at(i, j), prior.kernel.values.at(j, i)
            values = f", by {brief(abs(finite(a) - finite(b)), 3)}"
        return (
            f"The matrix is not symmetric: entries [{i}][{j}] and [{j}][{i}] differ{values}. Make them equal."
        )
    with working_precision(2 * max(FIRST_BITS, decision.bits or 0)):
        form = enclosure(quadratic_form(prior, witness))
    # The least eigenvalue is at most uᵀKu/uᵀu.
    bound = round_up(min(form.high, Fraction(0)) / sum(value * value for value in witness.vector), 3)
    size = f"at most {exact_text(bound)}" if bound else "negative"
    advice = (
        "If it is a rounded table of a kernel such as the RBF, name that kernel instead: rounding alone can "
        "make a table indefinite."
        if prior.has_table
        else "Use a kernel that is PSD by its form: no negative variance or offset, and periodic rather than "
        "exp_sine_squared in more than one dimension."
    )
    return f"The matrix is not PSD: the witness u has uᵀKu < 0, and the least eigenvalue is {size}. {advice}"
