"""Every verdict on a pick has a certificate that the checker proves, for every kind of score."""

from fractions import Fraction

import numpy as np
import pytest
from judged import EVERY_KIND, case_of, changed, ends, honest, on_box, proved
from sampled.sampled_cases import KINDS

QUICK = ("constrained-ei", "qLogNEI")
BATCHES = [kind for kind, keys in KINDS.items() if "batch" in keys]
slow = pytest.mark.slow


def kinds(names):
    return pytest.mark.parametrize("kind", [pytest.param(k, marks=() if k in QUICK else slow) for k in names])


@kinds([kind for kind in EVERY_KIND if kind not in BATCHES])
def test_the_verdicts_in_a_list_are_proved(kind):
    assert proved(honest(kind, "best")).result in ("optimal", "within-tolerance")
    assert proved(honest(kind, "miss"), plain=True).result == (
        "miss" if kind != "weighted-pi" else "within-tolerance"
    )


@kinds([kind for kind in EVERY_KIND if "pending" not in KINDS.get(kind, {}) and kind != "softplus-far-below"])
def test_a_maximum_over_a_box_is_proved_and_a_lower_one_is_not(kind):
    certificate = honest(kind, "box")
    assert proved(certificate).result == "within-tolerance"
    near = Fraction(certificate["problem"]["pick"][0])
    near += Fraction(1, 16) if near < 0.5 else Fraction(-1, 16)
    case = case_of(kind)
    if on_box(case, [near])["result"]["verdict"] == "miss":
        forged = changed(certificate, {"problem.pick": [str(near)], "result.height": None})
        ends(forged, "refuted", "R5")


@kinds(KINDS)
def test_the_height_of_a_pick_is_that_of_the_definition(kind):
    """The reference is mpmath, and the enclosure is far narrower than the prover's."""
    case, certificate = case_of(kind), honest(kind, "box-miss")
    proved(certificate)
    true = case.height([Fraction(certificate["problem"]["pick"][0])])
    if true > -np.inf:
        true = Fraction(str(true))
        room = (1 + abs(true)) / 10**20
        certificate["result"]["shortfall"][1], certificate["evidence"] = "inf", None
        certificate["result"]["verdict"] = "undecided"
        proved(changed(certificate, {"result.height": [str(true - room), str(true + room)]}))
        ends(changed(certificate, {"result.height": [str(true + room), str(true + 1)]}), "refuted", "R3")
        ends(changed(certificate, {"result.height": [str(true - 1), str(true - room)]}), "refuted", "R3")
