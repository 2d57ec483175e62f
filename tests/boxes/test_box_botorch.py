"""The replacement for BoTorch's `optimize_acqf`, judged by BoTorch's own scores."""

import warnings
from fractions import Fraction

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


@pytest.mark.parametrize("name", ["LogExpectedImprovement", "qLogExpectedImprovement"])
def test_a_stale_cache_is_left_alone_and_does_not_move_the_point(name):
    from botorch import acquisition

    from certified_gp.integrations.botorch import optimize_acqf

    model, bounds, grid = example()
    rule = getattr(acquisition, name)(model, 47)
    stale_best, cache = grid[rule(grid).argmax()], model.prediction_strategy
    model.covar_module.lengthscale = 0.1
    x, _ = optimize_acqf(rule, bounds)
    assert model.prediction_strategy is cache
    model.train().eval()
    assert rule(x[None]) >= rule(grid).max() - 1e-3 > rule(stale_best[None])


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


def test_an_open_gap_is_one_warning_and_no_worse_a_point_than_botorch_s():
    import torch
    from botorch import optim
    from botorch.acquisition.analytic import LogExpectedImprovement
    from botorch.models import SingleTaskGP

    from certified_gp.integrations.botorch import GapWarning, optimize_acqf

    torch.manual_seed(0)
    x, bounds = torch.rand(30, 12).double(), torch.tensor([[0.0] * 12, [1] * 12]).double()
    model = SingleTaskGP(x, (5 * x).sin().sum(dim=1, keepdim=True))
    model.covar_module.lengthscale = 0.4
    rule = LogExpectedImprovement(model.eval(), 5)
    for action, count in (("default", 1), ("always", 2)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter(action)
            for seed in range(2):
                values = []
                for optimize in (optim.optimize_acqf, optimize_acqf):
                    torch.manual_seed(seed)
                    values.append(optimize(rule, bounds, 1, 2, 16)[1])
                assert values[1] >= values[0] - 1e-12
        assert sum(each.category is GapWarning for each in caught) == count


@pytest.mark.filterwarnings("ignore:The model inputs are of type")
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("position", [0, 1], ids=["inequality", "equality"])
def test_constraints_in_botorch_s_own_form(dtype, position):
    import torch
    from botorch.acquisition.analytic import LogConstrainedExpectedImprovement

    from certified_gp.integrations.botorch import optimize_acqf

    model, bounds, _ = example(dtype, outputs=2)
    rule = LogConstrainedExpectedImprovement(model, 45, 0, {1: (None, 46)})
    constraints = [[], []]
    constraints[position] = [(torch.tensor([1, 0]), torch.tensor([-1, -2], dtype=bounds.dtype), -112.5)]
    defaults = {"timeout_sec": 5, "return_full_tree": False, "return_acq_values": True}
    x, value = optimize_acqf(
        rule, bounds, 1, 10, 512, None, *constraints, [], {}, None, None, True, **defaults
    )
    first = torch.linspace(-5, 6.25, 1000, dtype=bounds.dtype)
    total = 2 * Fraction(x[0, 0].item()) + Fraction(x[0, 1].item())
    assert total == 112.5 or (position == 0 and total < 112.5)
    assert value >= rule(torch.stack([first, 112.5 - 2 * first], dim=1)[:, None]).max() - 1e-3


@pytest.mark.parametrize("kind", ["qLogNEI", "qUCB", "fixed column"])
def test_rules_that_only_the_adapters_know(kind):
    from botorch import acquisition as rules

    from certified_gp.integrations.botorch import optimize_acqf

    model, bounds, grid = example()
    if kind == "fixed column":
        rule = rules.FixedFeatureAcquisitionFunction(rules.qLogExpectedImprovement(model, 47), 2, [0], [1.0])
        bounds, grid = bounds[:, 1:], grid[:46, :, 1:]
    elif kind == "qUCB":
        rule = rules.qUpperConfidenceBound(model, 2)
    else:
        rule = rules.qLogNoisyExpectedImprovement(model, model._original_train_inputs)
    x, value = optimize_acqf(rule, bounds)
    assert value == rule(x[None]) >= rule(grid).max() - 5e-3


def test_a_batch_is_proved_point_by_point_but_not_jointly():
    from botorch.acquisition import qLogNoisyExpectedImprovement

    from certified_gp.integrations.botorch import GapWarning, optimize_acqf

    model, bounds, _ = example()
    rule = qLogNoisyExpectedImprovement(model, model._original_train_inputs)
    x, values = optimize_acqf(rule, bounds, 2, sequential=True)
    assert (x.shape, values.shape, rule.X_pending) == ((2, 2), (2,), None)
    with pytest.warns(GapWarning, match="jointly"):
        assert optimize_acqf(rule, bounds, 2, 2, 16)[0].shape == (2, 2)
    assert values[0] > values[1]


def test_what_it_cannot_do_is_refused():
    from botorch.acquisition import LogExpectedImprovement

    from certified_gp.integrations.botorch import optimize_acqf

    model, bounds, _ = example()
    arguments = {"acq_function": LogExpectedImprovement(model, 47), "bounds": bounds}
    for changes, message in [
        ({"q": 2}, "one point"),
        ({"post_processing_func": abs}, "post_processing_func"),
        ({"tolerence": 1}, "tolerence"),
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


@pytest.mark.filterwarnings("ignore:Data .* is not")
@pytest.mark.parametrize("bent", [0, 1])
@pytest.mark.parametrize("kind", ["warp", "category"])
def test_outputs_that_read_a_column_along_different_curves_get_no_proof(kind, bent):
    import torch
    from botorch.acquisition.analytic import LogConstrainedExpectedImprovement
    from botorch.models import MixedSingleTaskGP, ModelListGP, SingleTaskGP
    from botorch.models.transforms import Warp

    from certified_gp.integrations.botorch import GapWarning, optimize_acqf

    def points(count):
        return torch.cartesian_prod(torch.linspace(0, 1, count), torch.arange(3.0)).double()

    torch.manual_seed(0)
    x, bounds = points(7), points(2)[[0, -1]]
    ys, warp = [x[:, :1], x[:, :1] - 0.5], Warp(2, [0], bounds=bounds).double()
    warp.concentration1.data.fill_(3)
    models = [SingleTaskGP(x, y) for y in ys]
    models[bent] = (
        SingleTaskGP(x, ys[bent], input_transform=warp)
        if kind == "warp"
        else MixedSingleTaskGP(x, ys[bent], [1])
    )
    rule = LogConstrainedExpectedImprovement(ModelListGP(*models).eval(), 0.3, 0, {1: (None, 0)})
    with pytest.warns(GapWarning, match="same space and warps"):
        _, value = optimize_acqf(rule, bounds, num_restarts=2, raw_samples=16, integer=[1])
    assert value >= rule(points(201)[:, None]).max() - 1e-3


@pytest.mark.filterwarnings("ignore:Data .* is not")
@pytest.mark.parametrize("tried", [1, 2, 3])
def test_a_label_that_no_observation_has_is_as_far_from_each_as_any_other(tried):
    import torch
    from botorch.acquisition.analytic import UpperConfidenceBound
    from botorch.models import MixedSingleTaskGP

    from certified_gp.integrations.botorch import optimize_acqf

    def points(count, labels):
        return torch.cartesian_prod(torch.linspace(0, 1, count), torch.arange(float(labels))).double()

    x, grid = points(4, tried), points(201, tried + 2)
    model = MixedSingleTaskGP(x, (5 * x[:, :1]).sin() + x[:, 1:], [1]).eval()
    rule, bounds = UpperConfidenceBound(model, 9), grid[[0, -1]]
    point, value = optimize_acqf(rule, bounds, integer=[1])
    assert point[0, 1] >= tried
    assert value >= rule(grid[:, None]).max() - 5e-3
    bounds[1, 1] = 1
    with pytest.raises(cgp.InputError, match="column 1 as a category"):
        optimize_acqf(rule, bounds)
