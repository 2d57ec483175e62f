"""Where each equation is used, so that a study can replace one and leave the rest."""

from certified_gp.pesc import equations
from certified_gp.pesc.equations import Arithmetic, Number


class Formulas:
    """The corrected equations by role. `reports/pesc.py` overrides one at a time with a misprint.

    Only float computations accept a subclass. Certified scores always use `CORRECTED`.
    """

    optimality_cavity = staticmethod(equations.cavity)
    optimality_site = staticmethod(equations.site)
    feasibility_cavity = staticmethod(equations.cavity)
    feasibility_slope = staticmethod(equations.feasibility_slope)
    feasibility_site = staticmethod(equations.site)
    damp = staticmethod(equations.damp)
    propagate_covariance = staticmethod(equations.propagate_covariance)
    candidate_constraint_variance = staticmethod(equations.tilted_variance)
    entropy_drop = staticmethod(equations.entropy_drop)

    @staticmethod
    def alpha(mc: Number, vc: Number, m: Number, v: Number, ops: Arithmetic) -> Number:
        """Of the cavity (mc, vc) and the marginal (m, v), only the cavity enters."""
        return equations.standardised(mc, vc, ops)


CORRECTED = Formulas()
