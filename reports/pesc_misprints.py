"""PESC with one printed formula switched in. The formulas are the caveat catalogue's sympy expressions."""

import numpy as np
from scipy import special

from certified_gp.pesc import equations
from certified_gp.pesc.caveats import printed_function
from certified_gp.pesc.formulas import CORRECTED, Formulas


def _with(**overrides):
    return type("Printed", (Formulas,), {role: staticmethod(f) for role, f in overrides.items()})()


def _in_constraints(corrected, printed):
    """Row 0 belongs to the objective, whose formulas are printed correctly."""
    return np.vstack([corrected[:1], printed[1:]])


def _cavity(id, role):
    def cavity(m, v, a, b):
        mc, vc = equations.cavity(m, v, a, b)
        printed = printed_function(id, "mc")(m=m, v=v, b=b, vc=vc)
        return _in_constraints(mc, printed) if role == "optimality_cavity" else printed, vc

    return _with(**{role: cavity})


def _s30(mc, vc, d1, d2):
    a = printed_function("S30", "a")(d1=d1, vc=vc)
    return a, np.where(d2 == 0, 0, (mc - d1 / d2) * a)  # Where the factor underflows to 1 there is no site.


def _j54(alpha, ops):
    return printed_function("J54", "d1")(Z=special.ndtr(alpha).prod(), alpha_k=alpha, vc=1.0)


def _x2(mc, vc, d1, d2):
    a, b = equations.site(mc, vc, d1, d2)
    printed = printed_function("X2", "b")(vc=vc, d1=d1, d2=d2, a=a)
    return a, _in_constraints(b, np.where(np.abs(d2) < 1e-300, 0, printed))


def _x4(mc, vc, d1, d2):
    a, _ = equations.site(mc, vc, d1, d2)
    printed = printed_function("X4", "b")(vc=vc, d2=d2, dv=(d2 + d1 * d1) / 2, a=a)
    return a, np.where(np.abs(d2) < 1e-300, 0, printed)


def _x5(mc, vc, m, v, ops):
    return printed_function("X5", "alpha_k")(m=m, v=v)


def _x6(alpha, variance, signs, ops):
    limit = np.where(signs == 0, alpha, np.inf * signs)
    z = 1 - special.ndtr(-limit[0]) * special.ndtr(limit[1:]).prod(axis=0)
    beta = np.where(signs == 0, printed_function("X6", "beta_k")(Z=z, alpha=alpha[0]), 0)
    printed = equations.derivatives(alpha, beta, variance, ops)
    return tuple(map(_in_constraints, CORRECTED.candidate_derivatives(alpha, variance, signs, ops), printed))


def _candidate_variance(id):
    def variance(v, covariance, d2):
        return 1 / (1 / v + printed_function(id, "a")(d2=d2, v=v))

    return _with(candidate_constraint_variance=variance)


def _damping(id):
    return _with(damp=lambda new, old, step: printed_function(id, "damped")(new=new, old=old, eps=step))


def _represented(task, update):
    """The prior's rows at the represented points, and q's covariance W on them."""
    points = list(update.points)
    columns = update.columns[:, points]
    w = task.covariance(points, np.array(points)) - columns.T @ update.reduction @ columns
    return task.prior.rows(points), w


def _each_candidate(function, size):
    try:
        return np.array([function(x) for x in range(size)], dtype=float)
    except np.linalg.LinAlgError:
        return np.full(size, np.nan)


def _propagation(id):
    def propagate(task, update):
        mean, _, with_star = CORRECTED.propagate(task, update)
        k, w = _represented(task, update)
        star, diagonal, given = update.points[-1], task.prior.variance, {"K": k[:, update.points], "W": w}
        one, two = printed_function(id, "variance"), printed_function(id, "covariance")
        variance = _each_candidate(lambda x: one(kxx=diagonal[x], k=k[:, x], **given), len(mean))
        if with_star is not None:
            with_star = _each_candidate(
                lambda x: two(kxs=k[-1, x], k=k[:, x], kstar=k[:, star], **given), len(mean)
            )
            variance[star] = w[-1, -1]  # Printed on its own, and correctly.
        return mean, variance, with_star

    return _with(propagate=propagate)


def _x7(task, update):
    mean, variance, with_star = CORRECTED.propagate(task, update)
    if with_star is not None:
        return mean, variance, with_star
    k, w = _represented(task, update)
    given = {"K_R": k[:, update.points], "W_R": w, "m_R": (mean - task.prior.mean)[update.points]}
    shift, spread = printed_function("X7", "mean"), printed_function("X7", "variance")
    return (
        task.prior.mean + _each_candidate(lambda x: shift(k_R=k[:, x], **given), len(mean)),
        _each_candidate(lambda x: spread(kxx=task.prior.variance[x], k_R=k[:, x], **given), len(mean)),
        None,
    )


def _j10():
    last = {}

    def predictive_variance(task):
        if task not in last:
            if len(last) > 8:
                last.clear()
            k, printed = task.kernel_rows(task.sites), printed_function("J10", "variance")
            given = {"K": k[:, task.sites], "noise": task.noise}
            last[task] = _each_candidate(
                lambda x: printed(kxx=task.prior.variance[x], k=k[:, x], **given), len(task.mean)
            )
        return last[task]

    return _with(predictive_variance=predictive_variance)


def _m8(before, after, ops):
    entropy = printed_function("M8", "entropy")
    return entropy(v=before[None], K=0) - entropy(v=after[None], K=0)


def _m16(before, after, ops):
    return printed_function("M16", "score")(v=before[None], vstar=after[None, None], K=0, M=1)


def printed_improvement(mean, variance, best):
    """M2, for constrained EI."""
    return printed_function("M2", "improvement")(mu=mean, v=variance, eta=best)


# No formula is replaced, but EP runs as it does with a misprint, without its fast path.
NO_MISPRINT = Formulas()
MISPRINTS = {
    "S18": _cavity("S18", "optimality_cavity"),
    "J39": _cavity("J39", "optimality_cavity"),
    "S28": _cavity("S28", "feasibility_cavity"),
    "X3": _cavity("X3", "feasibility_cavity"),
    "S30": _with(feasibility_site=_s30),
    "J54": _with(feasibility_slope=_j54),
    "X2": _with(optimality_site=_x2),
    "X4": _with(feasibility_site=_x4),
    "X5": _with(alpha=_x5),
    "S38": _damping("S38"),
    "J65": _damping("J65"),
    "S34+": _propagation("S34+"),
    "J56+": _propagation("J56+"),
    "X7": _with(propagate=_x7),
    "S37+": _candidate_variance("S37+"),
    "J62": _candidate_variance("J62"),
    "X6": _with(candidate_derivatives=_x6),
    "J10": _j10(),
    "M8": _with(entropy_drop=_m8),
    "M16": _with(entropy_drop=_m16),
}
