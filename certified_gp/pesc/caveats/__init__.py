"""Misprints in the PESC papers, each refuted at a witness, with its correction proved.

They are printing errors, and no finding about the papers' experiments. See docs/caveats.md.

An input holds at most 2,500 numbers, with numerators and a common denominator of at most 2,200 bits. A
covariance must be exactly symmetric and positive semidefinite, and its rows times the bits of its longest
entry at most 16,000. Values are compared at up to 32,768 bits, so a cavity more than about 200 standard
deviations from 0 may be undecided.
"""

from certified_gp.pesc.caveats.catalogue import CAVEATS, CONTROLS, STEPS, equation, printed_function
from certified_gp.pesc.caveats.editions import Amendment, Revision, revisions
from certified_gp.pesc.caveats.matching import Diagnosis, Match, check_step, check_values, true_values
from certified_gp.pesc.caveats.meaning import Remark, remarks
from certified_gp.pesc.caveats.own_equations import verify_own_equations
from certified_gp.pesc.caveats.step import Equation, Group
from certified_gp.pesc.caveats.verdicts import (
    Comparison,
    Evidence,
    Finding,
    Verdict,
    proved_effects,
    verify,
    verify_all,
)

__all__ = [
    "CAVEATS",
    "CONTROLS",
    "STEPS",
    "Amendment",
    "Comparison",
    "Diagnosis",
    "Equation",
    "Evidence",
    "Finding",
    "Group",
    "Match",
    "Remark",
    "Revision",
    "Verdict",
    "check_step",
    "check_values",
    "equation",
    "printed_function",
    "proved_effects",
    "remarks",
    "revisions",
    "true_values",
    "verify",
    "verify_all",
    "verify_own_equations",
]
