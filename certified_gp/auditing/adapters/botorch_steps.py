"""A step of BoTorch: a model alone, or an acquisition function with its model."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction, FixedFeatureAcquisitionFunction
from botorch.generation.sampling import SamplingStrategy

from certified_gp.auditing.adapters import botorch_models, botorch_rules
from certified_gp.auditing.adapters.agreement import require_scores
from certified_gp.auditing.adapters.base import NO_FINDINGS, Adapted, LibraryStep, Request, constraints_on
from certified_gp.auditing.adapters.botorch_models import botorch_library, inputs_of, outputs_of, read_output
from certified_gp.auditing.adapters.botorch_sampled import SampledRule, scores_of
from certified_gp.auditing.adapters.common import UnsupportedModelError, point_rows, unsupported
from certified_gp.auditing.adapters.spaces import with_columns, with_implied
from certified_gp.auditing.adapters.torch_calls import (
    PRECISIONS,
    copy_of,
    drop_caches,
    run_library,
    undisturbed,
)
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Predictions, Surrogate
from certified_gp.domains.parameters import Parameters
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Number, brief, whole_number


def steps(given: Any, request: Request) -> list[LibraryStep]:
    if isinstance(given, AcquisitionFunction | SamplingStrategy):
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
    read = partial(_read_model, given, request)
    return [LibraryStep(partial(read, index), label=f"output {index}" * (count > 1)) for index in indices]


def _read_model(
    model: Any, request: Request, index: int, points: ExactArray, space: Parameters | None
) -> Adapted:
    noisy = bool(request.options.get("observation_noise"))
    with undisturbed():
        twin = copy_of(model).eval()
        output = outputs_of(twin)[index]
        inputs = inputs_of(output, points)
        surrogate = read_output(output, inputs, space, request.options)

        def predict(batch: Any) -> list[Any]:
            # Each candidate is a batch of its own, as in the acquisition functions.
            posterior = twin.posterior(batch[:, None], observation_noise=noisy)
            return [posterior.mean[:, 0, index], posterior.variance[:, 0, index]]

        library = botorch_library(twin, inputs.dtype)
        library, found = run_library(twin, library, inputs, predict) if request.predict else (library, [])
    return Adapted((replace(surrogate, predictions=Predictions(*found)),), library)


def acquisition_step(acquisition: Any, request: Request) -> LibraryStep:
    if type(acquisition) is FixedFeatureAcquisitionFunction:
        return _step_with_fixed_features(acquisition, request)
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
    read, is_plain = partial(_read_rule, twin, rule, request), botorch_rules.has_plain_objective(twin)
    return LibraryStep(read, rule, takes_batches=sampled, takes_other_rules=is_plain)


def _step_with_fixed_features(acquisition: Any, request: Request) -> LibraryStep:
    """The user's points lack the fixed columns, which the rule inside reads."""
    if acquisition.values.numel() != acquisition.values.shape[-1]:
        raise unsupported("batch acquisition function", acquisition, "fix each column at a single value")
    width = acquisition.d - acquisition.values.numel()
    whole = acquisition._construct_X_full(torch.full((1, width), torch.nan, dtype=torch.float64))[0].tolist()
    fixed = {column: value for column, value in enumerate(whole) if not math.isnan(value)}
    if request.companions is not None:
        request = replace(request, companions=with_columns(request.companions, fixed))
    step = acquisition_step(acquisition.acq_func, request)

    def read(points: ExactArray, space: Parameters | None) -> Adapted:
        filled = with_columns(point_rows(points, width).nearest, fixed)
        return step.read(ExactArray(filled), with_implied(space, fixed))

    return replace(step, read=read)


def _read_rule(
    twin: Any, rule: Rule, request: Request, points: ExactArray, space: Parameters | None
) -> Adapted:
    with undisturbed():
        models, is_sum = outputs_of(twin.model.eval()), botorch_rules.transform_of(twin) is not None
        inputs = inputs_of(models[0], points)
        library = botorch_library(twin, inputs.dtype)
        library = replace(library, variance_floor=botorch_rules.variance_floor(twin, library.variance_floor))
        companions = inputs[:0] if request.companions is None else torch.tensor(request.companions).to(inputs)
        sampled = SampledRule(twin, inputs, companions) if botorch_rules.is_sampled(twin) else None
        weights, shift = botorch_rules.objective_of(twin, len(models))
        if not is_sum or len(weights) > 1:
            botorch_models.require_one_task(twin.model)
        predict = partial(_predict, twin, companions, library.variance_floor, next(iter(weights)))
        if NO_FINDINGS in request.options:
            drop_caches(twin.model)
        library, found = run_library(twin.model, library, inputs, predict)

        def moments(column: int) -> Predictions:
            return Predictions(*(values[:, column] for values in found[:2]))

        # The library's number of each of our outputs.
        order, together = [*(rule.score.outputs if len(rule.score.outputs) > 1 else weights)], inputs
        if sampled is not None:
            if not found:
                raise UnsupportedModelError(f"{rule.name} fails on these points with {library.error}")
            channels = sampled.read_code(found[0][:, -1:] if is_sum else found[0][:, :-1])
            order = order if is_sum else channels
            # The anchors and the pending points go through the model's transforms with the candidates.
            together = torch.cat([inputs, sampled.anchors, sampled.pending])
        order[1:1] = limits = botorch_rules.constraints_of(twin)
        surrogates, tables, composites = [], [], constraints_on(limits.values())
        for position, index in enumerate(order):
            read = read_output(models[index], together, space, request.options)
            own, rest = map(read.candidates.take, np.s_[: len(inputs), len(inputs) :])
            name = f"number {index} in the library" if position else ""
            surrogates.append(replace(read, candidates=own, predictions=moments(index), name=name))
            tables.append(rest)
        if len(weights) > 1:
            by_position = {order.index(index): weight for index, weight in weights.items()}
            composites["objective"] = {"weights": by_position, "shift": shift}
        elif is_sum:
            surrogates[0] = replace(_scaled(surrogates[0], weights[order[0]], shift), predictions=moments(-1))
            shift = Fraction(0)
        adapted = Adapted(tuple(surrogates), library, composites).with_scores(found[2] if found else None)
        if sampled is None:
            require_scores(adapted, rule, moments(-1))
            return adapted
        score = sampled.score(tables, [*weights.values()] if len(weights) > 1 else None, shift)
        sampled.confirm(rule, score, found[2], shift)
    return replace(adapted, composites={**composites, "score": score})


def _predict(twin: Any, companions: Any, floor: float | None, main: int, batch: Any) -> list[Any]:
    """The moments as the rule uses them, for each output and then for the objective, and the scores."""
    points, transform = batch[:, None], botorch_rules.transform_of(twin)
    scores = scores_of(twin, batch, companions)
    posterior = twin.model.posterior(points)

    def moments(each: Any) -> Any:
        covariance = each.distribution.lazy_covariance_matrix
        variance = covariance.diagonal(dim1=-2, dim2=-1) if floor is None else each.variance.clamp_min(floor)
        return torch.stack([each.mean.reshape(len(batch), -1), variance.reshape(len(batch), -1)])

    outputs = moments(posterior)
    whole = outputs[..., [main]] if transform is None else moments(transform(posterior=posterior, X=points))
    return [*torch.cat([outputs, whole], dim=-1), scores]


def _scaled(surrogate: Surrogate, weight: Number, shift: Number) -> Surrogate:
    """The model of shift + weight · y. A weight of −1 is how Ax and many users minimise."""
    if (weight, shift) == (1, 0):
        return surrogate
    objective = f"{brief(weight)}·y" + f" + {brief(shift)}" * bool(shift)
    sign = Fraction(-1 if weight < 0 else 1)
    return replace(
        surrogate,
        y=surrogate.y.affine(sign),
        mean=surrogate.mean.affine(sign),
        slopes=None if surrogate.slopes is None else surrogate.slopes.affine(sign),
        offset=shift + weight * surrogate.offset,
        scale=sign * weight * surrogate.scale,
        description=f"{surrogate.description}, of the objective {objective}",
    )
