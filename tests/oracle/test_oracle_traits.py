"""The default cases have every two traits together, as read off their numbers alone."""

from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pytest
from oracle_references import EXAMPLE_SOURCE, backend_from

import certified_gp as cgp
from certified_gp import testing


def traits(case):
    x, (count, columns) = case.x, case.x.shape
    rows, length = x.tolist(), np.min(case.kernel["lengthscale"])
    noise = np.min(case.noise_variance) / case.kernel["variance"]
    found = {
        "observations": np.digitize(count, [2, 10, 100]),
        "candidates": np.digitize(len(case.candidates), [2, 17, 1025]),
        "columns": columns,
        "repeats": len(np.unique(x, axis=0)) < count,
        "prior mean": np.sign(case.prior_mean),
        "length scales": len(np.unique(case.kernel["lengthscale"])) > 1,
        "scale of y": round(np.log10(case.kernel["variance"]) / 18),
        "scale of x": np.digitize(length, [1e-3, 1e3]),
        "offset": np.abs(x).min() > 1e6 * length,
        "noise": np.digitize(noise, [1e-300, 0.01]),
        "uneven noise": np.ndim(case.noise_variance) > 0,
        "equal values": len(np.unique(case.y)) == 1,
        "coefficient": case.coefficient,
        "negative inputs": (np.vstack([x, case.candidates]) < 0).any(),
    }
    if count > 1:
        found["order"] = (rows == sorted(rows)) - (rows == sorted(rows, reverse=True))
    return found


IMPOSSIBLE = [
    {("observations", 0), ("repeats", True)},
    {("observations", 0), ("equal values", False)},
    {("observations", 0), ("uneven noise", True)},
    *({("observations", 0), ("order", order)} for order in (-1, 0, 1)),
    {("columns", 1), ("length scales", True)},
    {("noise", 0), ("repeats", True)},
    {("noise", 0), ("uneven noise", True)},
]


@pytest.mark.parametrize("kernel", ["rbf", pytest.param("matern52", marks=pytest.mark.slow)])
def test_every_pair_of_traits_meets(kernel):
    cases = testing.default_cases(kernel, noise_per_observation=True)
    found = [traits(case) for case in cases if "mixed" in case.name]
    values = defaultdict(set)
    for name, value in (item for each in found for item in each.items()):
        values[name].add((name, value))
    assert [len(each) for each in values.values()] == [4, 4, 4, 2, 3, 2, 3, 3, 2, 3, 2, 2, 3, 2, 3]
    for first, second in combinations(values.values(), 2):
        for pair in map(set, product(first, second)):
            assert any(pair <= each.items() for each in found) == (pair not in IMPOSSIBLE), pair


@pytest.mark.slow
def test_no_kernel_loses_a_combination_to_its_condition_number():
    mixed = [case for case in testing.cases(max_observations=140) if "mixed" in case.name]
    assert max(case.condition for case in mixed) <= 1e10


def test_the_costly_quantities_are_judged_at_the_sample_and_the_rest_everywhere(tmp_path):
    points = np.linspace(-1, 2, 50)
    case = testing.Case(
        x=[0, 1], y=[1, 2], candidates=points, kernel=cgp.kernels.RBF(), noise_variance=0.1, sample=[49, 3]
    )
    right = backend_from(EXAMPLE_SOURCE)(case)
    for name, place, candidate in [("mean", 20, 20), ("covariance", (49, 3), 49), ("log_ei", 49, 49)]:
        wrong = right[name].copy()
        wrong[place] += 1e-9
        with pytest.raises(testing.Mismatch) as caught:
            testing.assert_backend(lambda _: {name: wrong}, case, save_to=tmp_path)  # noqa: B023
        with pytest.raises(testing.Mismatch) as again:
            testing.replay(caught.value.path)
        assert caught.value.candidate == again.value.candidate == candidate
        testing.replay(caught.value.path, lambda _: right)
    scored = case.replace(acquisition="ei")
    testing.assert_backend(lambda _: {"pick": right["log_ei"].argmax()}, scored)
    with pytest.raises(testing.Mismatch):
        testing.assert_backend(lambda _: {"pick": np.argsort(right["log_ei"])[-2]}, scored, save_to=tmp_path)
    assert case.replace(candidates=[0]).sample is None
    with pytest.raises(cgp.InputError, match="from 0 to 49"):
        case.replace(sample=[50])
