"""Models of GPyTorch and BoTorch, through the installed libraries."""

import pytest
from audit_recipes import exact_gp
from audit_support import assert_agrees, codes, fresh_process, observations
from hypothesis import given, settings
from hypothesis import strategies as st

import certified_gp as cgp

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]
SEEDS = st.integers(0, 10**6)
NAMES = ["RBFKernel", "MaternKernel", "RQKernel", "PeriodicKernel", "LinearKernel", "PolynomialKernel"]


def tensors(seed=0, width=2):
    import torch

    torch.manual_seed(seed)
    return map(torch.tensor, observations(seed, width))


@st.composite
def leaves(draw, width):
    from gpytorch import kernels

    name = draw(st.sampled_from(NAMES))
    dims = draw(st.none() | st.lists(st.integers(0, width - 1), min_size=1, unique=True))
    options = {"active_dims": dims}
    if name == "PolynomialKernel":
        options["power"] = draw(st.integers(1, 3))
    elif draw(st.booleans()):
        options["ard_num_dims"] = len(dims) if dims else width
    if name == "MaternKernel":
        options["nu"] = draw(st.sampled_from([0.5, 1.5, 2.5]))
    return getattr(kernels, name)(**options)


def kernels_of(width):
    from gpytorch import kernels

    return st.recursive(
        leaves(width),
        lambda parts: (
            st.builds(kernels.AdditiveKernel, parts, parts)
            | st.builds(kernels.ProductKernel, parts, parts)
            | st.builds(lambda part: kernels.ScaleKernel(part), parts)
        ),
        max_leaves=3,
    )


def shaken(module):
    for parameter in module.parameters():
        parameter.data.uniform_(-0.5, 1)
    return module


@settings(max_examples=120)
@given(st.data(), st.integers(1, 3), SEEDS, st.integers(0, 2), st.sampled_from(["latent", "noisy", "fixed"]))
def test_random_gpytorch_models(data, width, seed, mean, noise):
    from gpytorch import likelihoods, means

    x, y, candidates = tensors(seed, width)
    mean = [means.ZeroMean(), means.ConstantMean(), means.LinearMean(width)][mean]
    fixed = likelihoods.FixedNoiseGaussianLikelihood(0.1 + x[:, 0], learn_additional_noise=bool(seed % 2))
    model = exact_gp(x, y, data.draw(kernels_of(width)), mean, fixed if noise == "fixed" else None)
    assert_agrees(cgp.audit(shaken(model), candidates, kappa=2, observation_noise=noise == "noisy"), digits=6)


@given(st.data(), st.integers(1, 3), SEEDS, st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_random_botorch_models(data, width, seed, normalize, fixed_noise, maximize, evaluating):
    from botorch.acquisition import UpperConfidenceBound
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize

    x, y, candidates = tensors(seed, width)
    model = SingleTaskGP(
        2 * x,
        40 * y[:, None] + 100,
        100 + 100 * x[:, :1] if fixed_noise else None,
        covar_module=shaken(kernel) if (kernel := data.draw(st.none() | kernels_of(width))) else None,
        input_transform=Normalize(width) if normalize else None,
    ).train(not evaluating)
    acquisition = UpperConfidenceBound(model, beta=3.3, maximize=maximize)
    report = cgp.audit(acquisition, 2 * candidates)
    assert_agrees(report, digits=5)
    assert report.steps[0].chosen == acquisition(2 * candidates[:, None]).argmax()


def test_a_mixed_model_reads_its_categories():
    from botorch.models import MixedSingleTaskGP

    x, y, candidates = tensors(width=3)
    for points in (x, candidates):
        points[:, 2] = (3 * points[:, 2]).floor()
    assert_agrees(cgp.audit(MixedSingleTaskGP(x, y[:, None], cat_dims=[2]), candidates, beta=4), digits=6)


def test_a_float32_model_is_judged_by_its_own_tolerance():
    from gpytorch.kernels import RBFKernel

    x, y, candidates = (each.float() for each in tensors())
    step = cgp.audit(exact_gp(x, y, RBFKernel()), candidates, kappa=2).steps[0]
    assert (step.healthy, step.library.precision) == (True, "float32")
    assert 4 < step.mean_digits < 8
    assert 1 <= 10**4 * step.tolerance < 10


@pytest.mark.parametrize("training", [False, True])
def test_the_mode_the_caches_and_the_random_state_are_left_alone(training):
    import torch
    from gpytorch.kernels import RBFKernel

    x, y, candidates = tensors()
    model, state = exact_gp(x, y, RBFKernel()).train(training), torch.get_rng_state()
    assert cgp.audit(model, candidates, kappa=2).healthy
    assert (model.training, model.prediction_strategy) == (training, None)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_stale_cache_is_named():
    from gpytorch.kernels import RBFKernel

    x, y, candidates = tensors()
    model = exact_gp(x, y, RBFKernel(), noise=0.01).eval()
    model(candidates)
    model.covar_module.lengthscale = 0.2
    step = cgp.audit(model, candidates).steps[0]
    assert (step.accuracy, "stale-cache" in codes(step)) == ("inaccurate", True)


def test_auditing_gpytorch_does_not_import_botorch():
    program = f"""
import json, sys
sys.path.insert(0, {__file__.rpartition("test_")[0]!r})
import audit_recipes, certified_gp as cgp
print(json.dumps([cgp.audit(*audit_recipes.many_rows(20), kappa=2).healthy, "botorch" in sys.modules]))
"""
    assert fresh_process(program) == [True, False]


def test_what_cannot_be_read_exactly_is_refused_by_name():
    from botorch.acquisition import qKnowledgeGradient
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Log, Round
    from gpytorch import kernels

    x, y, candidates = tensors()
    warped = exact_gp(x, y, kernels.RBFKernel())
    forward = type(warped).forward
    type(warped).forward = lambda self, points: forward(self, points**2)
    for model, name in [
        (exact_gp(x, y, kernels.CosineKernel()), "CosineKernel"),
        (warped, "feature extractor"),
        (SingleTaskGP(x, y[:, None].exp(), outcome_transform=Log()), "Log"),
        (SingleTaskGP(x, y[:, None], input_transform=Round([0])), "Round"),
        (SingleTaskGP(x, x), "multi-output"),
        (qKnowledgeGradient(SingleTaskGP(x, y[:, None]), 4), "qKnowledgeGradient"),
    ]:
        with pytest.raises(cgp.InputError, match=name):
            cgp.audit(model, candidates, kappa=2)
