"""The replacement for BoTorch's `optimize_acqf`, judged by BoTorch's own scores."""

import pytest

import certified_gp as cgp

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("error:The point is not proved")]


def example(dtype="float64", outputs=1):
    """A model whose inputs and outputs are both transformed, its bounds, and a fine grid."""
    import torch
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize

    torch.manual_seed(0)
    bounds = torch.tensor([[-5, 100], [10, 130]], dtype=getattr(torch, dtype))
    shares = torch.rand(12, 2, dtype=bounds.dtype)
    y = 40 + 9 * torch.stack([(6 * shares[:, 0]).sin() * shares[:, 1], shares[:, 1]], dim=1)[:, :outputs]
    model = SingleTaskGP(bounds[0] + shares * (bounds[1] - bounds[0]), y, input_transform=Normalize(2))
    model.covar_module.lengthscale = 0.3
    grid = torch.cartesian_prod(*(torch.linspace(*ends, 46, dtype=bounds.dtype) for ends in bounds.T))
    return model.eval(), bounds, grid[:, None]


@pytest.mark.parametrize(
    ("name", "options", "room"),
    [
        ("LogExpectedImprovement", {"best_f": 47}, 1e-3),
        ("LogExpectedImprovement", {"best_f": 33, "maximize": False}, 1e-3),
        ("LogProbabilityOfImprovement", {"best_f": 49}, 1e-3),
        ("UpperConfidenceBound", {"beta": 4}, 5e-3),
        ("PosteriorMean", {"maximize": False}, 5e-3),
    ],
)
def test_no_point_of_a_grid_beats_it(name, options, room):
    from botorch.acquisition import analytic

    from certified_gp.integrations.botorch import optimize_acqf

    model, bounds, grid = example()
    rule = getattr(analytic, name)(model, **options)
    x, value = optimize_acqf(acq_function=rule, bounds=bounds, q=1, num_restarts=10, raw_samples=512)
    assert x.shape == (1, 2)
    assert value.shape == ()
    assert not value.requires_grad
    assert ((bounds[0] <= x) & (x <= bounds[1])).all()
    assert value == rule(x[None]) >= rule(grid).max() - room


@pytest.mark.filterwarnings("ignore:The model inputs are of type")
def test_single_precision_fixed_features_and_integers():
    from botorch.acquisition.analytic import LogExpectedImprovement

    from certified_gp.integrations.botorch import optimize_acqf

    model, bounds, grid = example("float32")
    rule = LogExpectedImprovement(model, 47)
    x, value = optimize_acqf(rule, bounds, fixed_features={1: 130}, integer=[0])
    allowed = grid[(grid[:, 0, 1] == 130) & ((grid[:, 0, 0] - grid[:, 0, 0].round()).abs() < 1e-4)]
    assert x.dtype == bounds.dtype
    assert x[0, 1] == 130
    assert x[0, 0] % 1 == 0
    assert len(allowed) == 16
    assert value >= rule(allowed).max() - 1e-3


def test_an_open_gap_is_a_warning_with_a_good_point():
    from botorch.acquisition.analytic import LogConstrainedExpectedImprovement, LogExpectedImprovement

    from certified_gp.integrations.botorch import GapWarning, optimize_acqf

    model, bounds, grid = example()
    constrained = LogConstrainedExpectedImprovement(example(outputs=2)[0], 45, 0, {1: (None, 45)})
    for rule, cause in ((LogExpectedImprovement(model, 47), "budget ran out"), (constrained, "constraints")):
        with pytest.warns(GapWarning, match=cause):
            _, value = optimize_acqf(rule, bounds, budget=0)
        assert value >= rule(grid).max() - 1e-3


def test_what_it_cannot_do_is_refused():
    from botorch.acquisition import LogExpectedImprovement, qLogExpectedImprovement

    from certified_gp.integrations.botorch import optimize_acqf

    model, bounds, _ = example()
    arguments = {"acq_function": LogExpectedImprovement(model, 47), "bounds": bounds}
    for changes, message in [
        ({"q": 2}, "one point"),
        ({"acq_function": qLogExpectedImprovement(model, 47)}, "analytic rule"),
        ({"acq_function": model}, "acquisition functions"),
        ({"inequality_constraints": [(0, 1, 2)]}, "inequality_constraints"),
        ({"bounds": bounds[0]}, "2 × d"),
        ({"bounds": bounds.flip(0)}, "is above"),
        ({"fixed_features": {2: 0}}, "no column 2"),
    ]:
        with pytest.raises(cgp.InputError, match=message):
            optimize_acqf(**arguments | changes)


@pytest.mark.filterwarnings("ignore:The model inputs are of type", "ignore:Data .* is not")
def test_a_point_that_rounding_spoils_is_not_passed_off_as_proved():
    """From 2²³ on, float32 has whole numbers only, and the largest UCB lies between the observed ones."""
    import torch
    from botorch.acquisition.analytic import UpperConfidenceBound
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize

    from certified_gp.integrations.botorch import GapWarning, optimize_acqf

    x = 2.0**23 + torch.arange(5, dtype=torch.float32)[:, None]
    y = torch.tensor([[0], [1], [1], [0], [-1]], dtype=torch.float32)
    model = SingleTaskGP(x, y, input_transform=Normalize(1, bounds=x[[0, -1]]))
    model.covar_module.lengthscale = 0.15
    with pytest.warns(GapWarning, match="rounded"):
        optimize_acqf(UpperConfidenceBound(model.eval(), 4), x[[0, -1]])
