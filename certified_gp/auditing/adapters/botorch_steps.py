"""A step of BoTorch: a model alone, or an acquisition function with its model."""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction, PosteriorMean

from certified_gp.acquisitions.monte_carlo import MonteCarlo
from certified_gp.auditing.adapters import botorch_models, botorch_rules
from certified_gp.auditing.adapters.approx_scores import (
    constraints_field,
    require_sampled_scores,
    require_scores,
)
from certified_gp.auditing.adapters.base import Adapted, LibraryStep, Request
from certified_gp.auditing.adapters.botorch_models import botorch_library, outputs_of, read_output
from certified_gp.auditing.adapters.common import UnsupportedModelError, doubles, unsupported
from certified_gp.auditing.adapters.torch_calls import (
    PRECISIONS,
    as_inputs,
    copy_of,
    run_library,
    undisturbed,
)
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import FurtherOutput, Predictions, Surrogate
from certified_gp.domains.coordinates import Parameters
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Number, brief, exact, whole_number

_CHECKED_SCORES = 5


def steps(given: Any, request: Request) -> list[LibraryStep]:
    if isinstance(given, AcquisitionFunction):
        return [acquisition_step(given, request)]
    botorch_models.require_supported(given)
    count = getattr(given, "num_outputs", 1)
    indices = range(count)
    if "output" in request.options:
        with located("output"):
            if (index := whole_number(request.options["output"])) not in indices:
                raise InputError(f"the model's outputs are 0 to {count - 1}")
        indices = range(index, index + 1)
    elif count > 1 and (request.rule is not None or not request.predict):
        raise unsupported("multi-output model", given, "say which output is the objective, as output=")
    labels = {index: f"output {index}" * (count > 1) for index in indices}
    return [
        LibraryStep(partial(_read_model, given, index, request), label=label)
        for index, label in labels.items()
    ]


def _read_model(
    model: Any, index: int, request: Request, points: ExactArray, space: Parameters | None
) -> Adapted:
    noisy = bool(request.options.get("observation_noise"))
    with undisturbed():
        twin = copy_of(model).eval()
        output = outputs_of(twin)[index]
        inputs = as_inputs(output, points)
        surrogate = read_output(output, inputs, space, request.options)

        def predict(batch: Any) -> list[Any]:
            # Each candidate is a batch of its own, as in the acquisition functions.
            posterior = twin.posterior(batch[:, None], observation_noise=noisy)
            return [posterior.mean[:, 0, index], posterior.variance[:, 0, index]]

        library = botorch_library(twin, inputs.dtype)
        library, found = run_library(twin, library, inputs, predict) if request.predict else (library, [])
    return Adapted(surrogate, library, Predictions(*found))


def acquisition_step(acquisition: Any, request: Request) -> LibraryStep:
    botorch_rules.require_supported(acquisition)
    botorch_models.require_supported(acquisition.model)
    for name in ("observation_noise", "output"):
        if request.options.get(name, False) is not False:
            raise InputError(f"{name}: this option goes with a model, and not with an acquisition function")
    sampled = botorch_rules.is_sampled(acquisition)
    if sampled and acquisition.sampler is None and request.pick is not None:
        raise InputError(
            "the acquisition function has not been called yet, so it has no draws and made no pick"
        )
    with undisturbed():
        twin = copy_of(acquisition)
        if not sampled and request.number_type in PRECISIONS:
            # An analytic rule casts itself and its model to the type of the points that it is given.
            twin.to(request.number_type)
        rule = botorch_rules.rule_of(twin)
    return LibraryStep(partial(_read_rule, twin, rule, request), rule)


def _read_rule(
    twin: Any, rule: Rule, request: Request, points: ExactArray, space: Parameters | None
) -> Adapted:
    with undisturbed():
        models = outputs_of(twin.model.eval())
        inputs = as_inputs(models[0], points)
        library = botorch_library(twin, inputs.dtype)
        sampled = botorch_rules.is_sampled(twin)
        if sampled:
            library = replace(library, variance_floor=None)
        elif type(twin) is not PosteriorMean:
            floor = max(library.variance_floor or 0, botorch_rules.ANALYTIC_FLOOR)
            library = replace(library, variance_floor=floor)
        # The baseline goes through the model's transforms together with the candidates.
        both = torch.cat([inputs, twin.X_baseline.to(inputs)]) if hasattr(twin, "X_baseline") else inputs
        weights, shift = botorch_rules.objective_of(twin, len(models))
        limits = botorch_rules.constraints_of(twin)
        read = {i: read_output(models[i], both, space, request.options) for i in {*weights, *limits}}
        predict = partial(_predict, twin, library.variance_floor, next(iter(weights)))
        library, found = run_library(twin.model, library, inputs, predict)
        first = read[next(iter(weights))].candidates
        baseline = first.take(np.s_[len(inputs) :]) if both is not inputs else None
        samples = _samples(twin, rule, baseline, inputs, found) if sampled else None
    surrogates = {i: replace(s, candidates=s.candidates.take(np.s_[: len(inputs)])) for i, s in read.items()}

    def moments(column: int) -> Predictions:
        return Predictions(*(values[:, column] for values in found[:2]))

    (main, weight), *others = weights.items()
    further = [*limits, *(i for i, _ in others)]
    outputs = tuple(FurtherOutput(surrogates[i], moments(i), f"output {i}") for i in further)
    composites = {
        "samples": samples.keywords() if samples else {},
        "constraints": constraints_field(limits.values()),
    }
    objective = replace(moments(-1), scores=found[2] if found else None)
    if not sampled:
        require_scores(rule, objective, outputs, composites["constraints"], library.precision)
    if not others:
        return Adapted(_scaled(surrogates[main], weight, shift), library, objective, outputs, composites)
    by_position = {0: weight, **dict(enumerate((each for _, each in others), 1 + len(limits)))}
    composites["objective"] = {"weights": by_position, "shift": shift}
    return Adapted(
        surrogates[main], library, replace(moments(main), scores=objective.scores), outputs, composites
    )


def _predict(twin: Any, floor: float | None, main: int, batch: Any) -> list[Any]:
    """The moments as the rule uses them, for each output and then for the objective, and the scores."""
    points, transform = batch[:, None], twin.posterior_transform
    scores = twin(points).reshape(len(batch))
    posterior = twin.model.posterior(points)

    def moments(each: Any) -> Any:
        # Samples come from a root of the covariance, to which no floor applies.
        covariance = each.distribution.lazy_covariance_matrix
        variance = covariance.diagonal(dim1=-2, dim2=-1) if floor is None else each.variance.clamp_min(floor)
        return torch.stack([each.mean.reshape(len(batch), -1), variance.reshape(len(batch), -1)])

    outputs = moments(posterior)
    objective = (
        outputs[..., [main]] if transform is None else moments(transform(posterior=posterior, X=points))
    )
    return [*torch.cat([outputs, objective], dim=-1), scores]


def _samples(
    twin: Any, rule: Rule, baseline: ExactArray | None, inputs: Any, found: list[Floats]
) -> MonteCarlo:
    """The draws that the scores were just computed with."""
    draws = getattr(twin.sampler, "base_samples", None)
    width = 1 + (0 if baseline is None else len(baseline))
    if not found or draws is None or draws.numel() != twin.sample_shape.numel() * width:
        raise UnsupportedModelError(
            f"{rule.name} fails on these points, or has no draws of the expected shape"
        )
    samples = MonteCarlo(
        rule.score, ExactArray.of(draws).reshape(-1, width), exact(twin.tau_relu), twin._fat, baseline
    )
    top = np.argsort(-found[2])[:_CHECKED_SCORES]
    points = inputs[top][:, None]
    if baseline is not None:
        points = torch.cat([twin.X_baseline.to(points).expand(len(top), -1, -1), points], dim=1)
    joint = twin.model.posterior(points, posterior_transform=twin.posterior_transform).distribution
    # The cache has been filled anew since `found`, so these scores are taken again.
    scores = doubles(twin(inputs[top][:, None]))
    moments = doubles(joint.mean), doubles(joint.covariance_matrix)
    require_sampled_scores(rule, samples, *moments, scores, PRECISIONS[inputs.dtype])
    return samples


def _scaled(surrogate: Surrogate, weight: Number, shift: Number) -> Surrogate:
    """The model of shift + weight · y. A weight of −1 is how Ax and many users minimise."""
    if (weight, shift) == (1, 0):
        return surrogate
    objective = f"{brief(weight)}·y" + f" + {brief(shift)}" * bool(shift)
    sign = Fraction(-1 if weight < 0 else 1)
    return replace(
        surrogate,
        y=surrogate.y.affine(sign),
        prior_mean=surrogate.prior_mean.affine(sign),
        slopes=None if surrogate.slopes is None else surrogate.slopes.affine(sign),
        offset=shift + weight * surrogate.offset,
        scale=sign * weight * surrogate.scale,
        description=f"{surrogate.description}, of the objective {objective}",
    )
