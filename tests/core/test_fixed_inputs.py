"""Kernels and problems stay as they were made, and a changed copy keeps its observations where they were."""

import pickle

import numpy as np
import pytest

import certified_gp as cgp
from certified_gp.formats.journal_fingerprint import fingerprint
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.gp.definiteness.decision import prove_kernel
from certified_gp.kernels import RBF, Matern, Named, Polynomial
from certified_gp.search.problem.options import OPTIONS

BASE = {"kernel": RBF(), "noise_variance": "0.01", "horizon": 2, "coefficients": 0}


def test_nothing_can_be_changed_once_made():
    problem = cgp.Problem(candidates=[0, 1], **BASE, oracle=[1, 2], selector=cgp.selectors.Replay([0, 1]))
    for owner, name in [
        (problem.kernel, "lengthscale"),
        (problem.kernel + problem.kernel, "lengthscale"),
        (problem, "horizon"),
        (problem, "minimize"),
        (problem.selector, "indices"),
        (problem.oracle, "values"),
        (cgp.acquisitions.EI(), "xi"),
        (cgp.GP(RBF(), 1), "mean"),
        (pickle.loads(pickle.dumps(problem)), "kernel"),
    ]:
        with pytest.raises(AttributeError, match="cannot be changed"):
            setattr(owner, name, 2)
        with pytest.raises(AttributeError, match="cannot be changed"):
            delattr(owner, name)


@pytest.mark.parametrize("initial", [{"x": [2], "y": 5}, (1, 5)])
def test_new_candidates_leave_an_observation_at_its_coordinates(initial):
    problem = cgp.Problem(candidates=[0, 2, 4], initial=[initial], oracle=lambda index, x: 0, **BASE)
    assert cgp.run(problem.replace(candidates=[0, 1, 2, 3, 4])).indices == [2, 2]
    assert cgp.run(problem.replace(candidates=[7, 8, 9])).reason == "site-not-a-candidate"


def test_functions_are_tabulated_again():
    given = {**BASE, "mean": lambda x: x, "kernel": lambda a, b: min(a, b) + 1, "oracle": lambda index, x: x}
    problem = cgp.run(cgp.Problem(candidates=[0, 1, 2], **given | {"horizon": 1})).continued(horizon=2)
    moved = problem.replace(minimize=False).replace(candidates=[5, 2, 1])
    fresh = cgp.Problem(candidates=[5, 2, 1], initial=[(1, 2)], **given)
    assert moved.to_dict() == fresh.to_dict()
    assert cgp.run(moved).indices == [1, 0]


@pytest.mark.parametrize(
    "table",
    [
        {"mean": [1, 2]},
        {"oracle": [1, 2]},
        {"added_variance": [1, 2]},
        {"kernel": cgp.kernels.Matrix(np.eye(2))},
    ],
    ids=lambda table: next(iter(table)),
)
def test_a_table_is_not_carried_to_other_candidates(table):
    problem = cgp.Problem(candidates=[0, 1], **BASE | table)
    with pytest.raises(cgp.InputError, match="belong to the old candidates"):
        problem.replace(candidates=[1, 0])
    assert problem.replace(candidates=[0, 1]).to_dict() == problem.to_dict()
    assert problem.replace(candidates=[1, 0], **table).candidates.given(0) == [1]


@pytest.mark.parametrize("name", OPTIONS)
def test_each_option_reaches_the_file_the_result_and_the_fingerprint(name):
    plain = cgp.Problem(candidates=[0, 1], **BASE, acquisition="ei")
    problem = plain.replace(**{name: True if OPTIONS[name].form == "flag" else 1})
    assert problem_from_dict(problem.to_dict()).to_dict() == problem.to_dict() != plain.to_dict()
    assert (name in problem.extensions) == (name != "assume_true_model")
    assert fingerprint(problem)["options"] != fingerprint(plain)["options"]


def test_the_acquisition_is_in_a_part_of_the_fingerprint_that_every_journal_has():
    rules = ["ucb", "ei", "pi", {"type": "ei", "xi": 1}, {"type": "ei", "best": 1}]
    digests = {
        fingerprint(cgp.Problem(candidates=[0], **BASE, acquisition=rule))["options"] for rule in rules
    }
    assert len(digests) == len(rules)


def test_a_rule_may_carry_the_coefficient_and_the_direction():
    given = {"candidates": [0, 1], **BASE, "coefficients": None}
    problem = cgp.Problem(**given, acquisition=cgp.acquisitions.UCB(3, minimize=True))
    assert problem.to_dict() == cgp.Problem(**given | {"coefficients": 3}, minimize=True).to_dict()
    assert problem.replace(acquisition=cgp.acquisitions.UCB(beta=2)).to_dict()["coefficients"] == {
        "beta": "2"
    }
    for wrong, message in [
        ({"coefficients": 1, "acquisition": cgp.acquisitions.UCB(2)}, "one place only"),
        ({"stop_below": 1}, "ei or pi"),
        ({"acquisition": "thompson"}, "ei, pi, ucb"),
        ({"acquisition": {"type": "ucb", "xi": 1}}, "no key 'xi'"),
        ({"minimise": True}, "'minimise' is not an argument"),
    ]:
        with pytest.raises(cgp.InputError, match=message):
            cgp.Problem(**given | wrong)


def test_a_new_kernel_is_assumed_to_be_nothing():
    class Unknown(Named):
        type = "unknown"

    for kernel in (Unknown(), Unknown() + RBF(), RBF() * Unknown()):
        assert not any([kernel.is_psd_by_theorem(1), kernel.is_rational, kernel.has_constant_diagonal])
    problem = cgp.Problem(candidates=[0, 1], **BASE | {"kernel": RBF() - RBF(2) * 0})
    assert prove_kernel(problem.prior()).whole is not None


def test_a_ball_that_is_not_finite_never_escapes():
    given = {
        "candidates": [0, 10000],
        "noise_variance": "0.01",
        "horizon": 2,
        "coefficients": 2,
        "oracle": [0, 0],
    }
    problem = cgp.Problem(kernel=Polynomial(8, 1) + RBF(), initial=[(1, 0)], **given)
    # The prior deviation of candidate 0 is √2, and that of the observed one is now 0.1.
    [delta] = cgp.run(problem, selector=cgp.selectors.Replay([1])).deltas
    assert float(delta) == pytest.approx(2 * (2**0.5 - 0.1), rel=1e-3)
    coarse = cgp.Problem(kernel=Matern(1000, 1e8), limits={"max_precision": 53}, **given)
    for selector in (None, cgp.selectors.Replay([0, 1]), cgp.selectors.Approximate("0.1")):
        result = cgp.run(coarse, selector=selector)
        assert result.status == "complete" or result.reason.undecided


def test_the_approximate_selector_claims_its_tolerance_and_no_least_index():
    # Matérn ½ is Markov, so candidate 0 falls short by exactly 0.1, which no enclosure can show.
    problem = cgp.Problem(
        candidates=[1, 3, 0, 2, 4, 6],
        mean=[0, "0.1", 0, 0, 0, 0],
        kernel=Matern(0.5),
        noise_variance=0,
        horizon=5,
        coefficients=2,
        initial=[(index, 0) for index in (2, 3, 4, 5)],
        oracle=[0] * 6,
        selector=cgp.selectors.Approximate("0.1"),
        limits={"max_precision": 512},
    )
    result = cgp.run(problem)
    assert (result.indices[-1], result.deltas) == (1, [0])
    assert "least index" not in str(result)
    assert cgp.check(result.certificate())
