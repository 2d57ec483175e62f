"""The proved heights against BoTorch's own numbers, with no adapter in between."""

from fractions import Fraction

import numpy as np
import pytest

import certified_gp as cgp
from certified_gp.acquisitions import EHVI, Sampled
from certified_gp.domains.domain import Space
from certified_gp.judging.boxes.scoring import Scorer
from certified_gp.judging.model import Model, Output

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]
RULES = ["qLogNEI", "constrained", "sum", "batch", "thin-tailed batch", "qUCB batch", "qLogNEHVI", "EHVI"]


def rule_and_keys(name, model, x, y):
    import torch
    from botorch import acquisition as single
    from botorch.acquisition.multi_objective import ExpectedHypervolumeImprovement, logei
    from botorch.acquisition.objective import LinearMCObjective, ScalarizedPosteriorTransform
    from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning

    weights, smooth = torch.tensor([-1, 0.5]).double(), {"tau": 1e-6, "fat": True, "tau_max": 0.01}
    linear, objectives = {"objective": LinearMCObjective(weights)}, {"objectives": [[-1, 0.5, 0]]}
    if name == "EHVI":
        boxes = FastNondominatedPartitioning(torch.tensor([-3.0, -3.0]).double(), y)
        return ExpectedHypervolumeImprovement(model, [-3, -3], boxes), None
    if name == "qLogNEHVI":
        rule = logei.qLogNoisyExpectedHypervolumeImprovement(model, [-3, -3], x, tau_max=0.01)
        lower, upper = (ends.flatten(1) for ends in (rule.cell_lower_bounds, rule.cell_upper_bounds))
        boxes = {"lower": lower, "lengths": upper.clamp_max(1e10) - lower, "objectives": np.eye(2, 3)}
        return rule, {"utility": "hypervolume", **boxes, **smooth}
    if name == "qUCB batch":
        rule = single.qUpperConfidenceBound(model, 2, **linear)
        return rule, {"utility": "ucb", "spread": rule.beta_prime, **objectives}
    if name == "thin-tailed batch":
        rule = single.qLogExpectedImprovement(model, 9, fat=False, tau_relu=0.01, **linear)
        return rule, {"best": 9, "tau": 0.01, "tau_max": 0.01, **objectives}
    if name == "sum":
        transform = ScalarizedPosteriorTransform(weights)
        rule = single.qLogNoisyExpectedImprovement(
            model, x, posterior_transform=transform, prune_baseline=False
        )
        return rule, {"sums": [[-1, 0.5]], **smooth}
    limited = {"constraints": [lambda samples: samples[..., 1] - 0.25]} if name != "qLogNEI" else {}
    limits = {"limits": [[0, 1, -0.25]], "eta": 1e-3, "fat_limits": [True]} if limited else {}
    rule = single.qLogNoisyExpectedImprovement(model, x, prune_baseline=False, **linear, **limited)
    return rule, {**objectives, **limits, **smooth}


@pytest.mark.parametrize("name", RULES)
def test_the_librarys_score_is_within_a_rounding_of_the_enclosure(name):
    import torch
    from botorch.models import SingleTaskGP

    torch.manual_seed(0)
    x, y = torch.rand(7, 2).double(), torch.randn(7, 2).double()
    model = SingleTaskGP(x, y, torch.full_like(y, 0.01), outcome_transform=None).eval()
    lengths = model.covar_module.lengthscale.detach().reshape(2, 2).tolist()
    posteriors = [cgp.GP(cgp.kernels.RBF(lengths[j]), 0.01).condition(x, y[:, j]) for j in range(2)]
    rule, keys = rule_and_keys(name, model, x, y)
    batch = torch.rand(3 if "batch" in name else 1, 2).double()
    theirs = rule(batch[None]).detach()
    if keys is None:
        score, theirs = EHVI(rule.cell_lower_bounds, rule.cell_upper_bounds), theirs.log()
    else:
        keys |= {"anchors": [rule.X_baseline] * 2} if hasattr(rule, "X_baseline") else {}
        keys |= {"pending": [batch[1:]] * 2, "batch": 3} if "batch" in name else {}
        draws = rule.sampler.base_samples.reshape(rule.sample_shape[0], -1, 1 if name == "sum" else 2)
        score = Sampled(draws=draws.unbind(2), **keys)
    scorer = Scorer(Model(tuple(map(Output.of, posteriors))), score, Space(cgp.Box([0, 0], [1, 1])))
    [ours] = scorer.scored([tuple(map(Fraction, batch[0].tolist()))], 1e-9)
    assert theirs.item() - 1e-6 <= ours.low <= ours.high <= theirs.item() + 1e-6
