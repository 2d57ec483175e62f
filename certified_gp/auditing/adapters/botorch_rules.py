"""Which of BoTorch's acquisition functions are read, and the analytic ones, from their buffers."""

from fractions import Fraction
from typing import Any

import torch
from botorch.acquisition import analytic, logei, monte_carlo
from botorch.acquisition.multi_objective import logei as log_volumes
from botorch.acquisition.multi_objective import monte_carlo as volumes
from botorch.acquisition.multi_objective.analytic import ExpectedHypervolumeImprovement
from botorch.acquisition.objective import IdentityMCObjective, ScalarizedPosteriorTransform

from certified_gp.acquisitions.hypervolume import EHVI
from certified_gp.acquisitions.registry import score_of
from certified_gp.auditing.adapters.common import doubles, unsupported
from certified_gp.auditing.rule import Rule
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import Number, exact

_ANALYTIC = {
    analytic.UpperConfidenceBound: "ucb",
    analytic.PosteriorMean: "ucb",
    analytic.ExpectedImprovement: "ei",
    analytic.LogExpectedImprovement: "ei",
    analytic.ProbabilityOfImprovement: "pi",
    analytic.LogProbabilityOfImprovement: "pi",
    analytic.ConstrainedExpectedImprovement: "ei",
    analytic.LogConstrainedExpectedImprovement: "ei",
    analytic.LogProbabilityOfFeasibility: "feasibility",
    ExpectedHypervolumeImprovement: "ehvi",
}
UTILITIES = {
    logei.qLogExpectedImprovement: "improvement",
    logei.qLogNoisyExpectedImprovement: "improvement",
    monte_carlo.qExpectedImprovement: "improvement",
    monte_carlo.qNoisyExpectedImprovement: "improvement",
    logei.qLogProbabilityOfFeasibility: "feasibility",
    monte_carlo.qProbabilityOfImprovement: "feasibility",
    monte_carlo.qUpperConfidenceBound: "ucb",
    monte_carlo.qSimpleRegret: "value",
    log_volumes.qLogExpectedHypervolumeImprovement: "hypervolume",
    log_volumes.qLogNoisyExpectedHypervolumeImprovement: "hypervolume",
    volumes.qExpectedHypervolumeImprovement: "hypervolume",
    volumes.qNoisyExpectedHypervolumeImprovement: "hypervolume",
}
"""What each Monte Carlo rule averages over its draws."""

# By a part of the name of the class, or of a base.
_OUT_OF_REACH = {
    "Thompson": "Thompson sampling maximises a random function, and not a score of the posterior",
    "SamplingStrategy": "Thompson sampling and its like pick by a random draw, which they do not keep",
    "KnowledgeGradient": "the knowledge gradient holds an inner maximisation, which no bound covers",
    "Entropy": "entropy search scores by sampled optima and approximations, which no bound covers",
    "MaxValue": "entropy search scores by sampled optima and approximations, which no bound covers",
}
_READ = (
    "the audit reads EI, PI, UCB, noisy EI, the probability of feasibility and the hypervolume improvement, "
    "in their analytic, q and Log forms, and no subclass"
)
STILL_AUDITED = (
    "certified_gp.audit(rule.model, candidates) still audits the means and variances that it starts from"
)


def is_sampled(acquisition: Any) -> bool:
    return type(acquisition) in UTILITIES


def require_supported(acquisition: Any) -> None:
    if type(acquisition) not in _ANALYTIC and not is_sampled(acquisition):
        names = " ".join(base.__name__ for base in type(acquisition).__mro__)
        reason = next((text for part, text in _OUT_OF_REACH.items() if part in names), _READ)
        raise unsupported("acquisition function", acquisition, f"{reason}. {STILL_AUDITED}")
    transform = transform_of(acquisition)
    is_volume = type(acquisition) is ExpectedHypervolumeImprovement
    if transform is not None and (type(transform) is not ScalarizedPosteriorTransform or is_volume):
        advice = f"the audit reads ScalarizedPosteriorTransform, for one objective. {STILL_AUDITED}"
        raise unsupported("posterior transform", transform, advice)


def transform_of(acquisition: Any) -> Any:
    return getattr(acquisition, "posterior_transform", None)


def has_plain_objective(acquisition: Any) -> bool:
    """Whether it has one objective, and holds neither that nor a constraint as code."""
    if not is_sampled(acquisition):
        return type(acquisition) is not ExpectedHypervolumeImprovement
    return type(acquisition.objective) is IdentityMCObjective and not acquisition._constraints


def variance_floor(acquisition: Any, of_model: float | None) -> float | None:
    """Samples come from a root of the covariance, which has no floor. Analytic rules add one of their own."""
    if is_sampled(acquisition):
        return None
    own = {analytic.PosteriorMean: 0, ExpectedHypervolumeImprovement: 1e-9}.get(type(acquisition), 1e-12)
    return max(of_model or 0, own)


def rule_of(acquisition: Any) -> Rule:
    """For a Monte Carlo rule the score is only its nearest analytic one, until the draws have been read."""
    name, best, beta = type(acquisition).__name__, None, None
    kind = _ANALYTIC.get(type(acquisition), "pi" if "Probability" in name else "ei")
    if kind == "ehvi":
        return Rule(EHVI(*cells_of(acquisition, capped=True)), name)
    if UTILITIES.get(type(acquisition)) in ("ucb", "value"):
        kind, beta = "ucb", exact(getattr(acquisition, "beta_prime", 0) ** 2 * 2 / torch.pi)
    elif kind == "ucb":
        beta = single(acquisition, "beta") if hasattr(acquisition, "beta") else Fraction(0)
    elif hasattr(acquisition, "best_f"):
        best = single(acquisition, "best_f")
    minimize = kind != "feasibility" and not getattr(acquisition, "maximize", True)
    return Rule(
        score_of({"type": kind, "beta": beta, "best": best, "minimize": minimize}), name, "Log" in name
    )


def single(acquisition: Any, name: str) -> Number:
    """As stored, which is in float32 unless the user gave a float64 tensor."""
    if getattr(acquisition, name).numel() != 1:
        raise unsupported("batch acquisition function", acquisition, f"give it a single {name}")
    return exact(getattr(acquisition, name).item())


def cells_of(acquisition: Any, *, capped: bool) -> tuple[Floats, Floats]:
    """The corners of the boxes that fill the region which the front does not dominate."""
    lower, upper = acquisition.cell_lower_bounds, acquisition.cell_upper_bounds
    if capped:
        upper = upper.clamp_max(1e10 if upper.dtype == torch.float64 else 1e8)
    return doubles(lower), doubles(upper)


def objective_of(acquisition: Any, count: int) -> tuple[dict[int, Number], Number]:
    """The weights of those of the `count` outputs that make up the objective, and the constant added."""
    if (transform := transform_of(acquisition)) is None:
        first = min(constraints_of(acquisition), default=0)
        return {getattr(acquisition, "objective_index", first) % count: Fraction(1)}, Fraction(0)
    weights = ExactArray.of(transform.weights).values()
    if len(weights) != count or not any(weights):
        raise unsupported("posterior transform", transform, f"it needs {count} weights that are not all 0")
    return {index: weight for index, weight in enumerate(weights) if weight}, exact(transform.offset)


def constraints_of(acquisition: Any) -> dict[int, tuple[Number | None, Number | None]]:
    """The bounds of each constrained output. The `constraints` dictionary has them before rounding."""
    if not hasattr(acquisition, "con_both"):
        return {}

    def bounds(name: str) -> list[tuple[int, Any]]:
        indices, values = getattr(acquisition, f"con_{name}_inds"), getattr(acquisition, f"con_{name}")
        return list(zip(indices.tolist(), doubles(values).tolist(), strict=True))

    found = dict(bounds("both"))
    found |= {index: (low, None) for index, low in bounds("lower")}
    found |= {index: (None, high) for index, high in bounds("upper")}
    return {int(index): (_bound(low), _bound(high)) for index, (low, high) in sorted(found.items())}


def _bound(value: float | None) -> Number | None:
    return None if value is None or abs(value) == float("inf") else exact(value)
