"""BoTorch's acquisition functions at q = 1, read from the buffers that they compute with."""

from fractions import Fraction
from typing import Any

from botorch.acquisition import analytic, logei
from botorch.acquisition.objective import IdentityMCObjective, ScalarizedPosteriorTransform
from botorch.sampling import IIDNormalSampler, SobolQMCNormalSampler

from certified_gp.acquisitions.registry import score_of
from certified_gp.auditing.adapters.common import UnsupportedModelError, doubles, unsupported
from certified_gp.auditing.rule import Rule
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.scalars import Number, exact

# Whatever `min_variance` is, the analytic rules raise variances to this.
ANALYTIC_FLOOR = 1e-12
_ANALYTIC: dict[str, str] = {
    "UpperConfidenceBound": "ucb",
    "PosteriorMean": "ucb",
    "ExpectedImprovement": "ei",
    "LogExpectedImprovement": "ei",
    "ProbabilityOfImprovement": "pi",
    "LogProbabilityOfImprovement": "pi",
    "ConstrainedExpectedImprovement": "ei",
    "LogConstrainedExpectedImprovement": "ei",
    "LogProbabilityOfFeasibility": "feasibility",
}
_SAMPLED = (logei.qLogExpectedImprovement, logei.qLogNoisyExpectedImprovement)


def is_sampled(acquisition: Any) -> bool:
    return type(acquisition) in _SAMPLED


def require_supported(acquisition: Any) -> None:
    name = type(acquisition).__name__
    if not is_sampled(acquisition) and not (
        name in _ANALYTIC and type(acquisition) is getattr(analytic, name)
    ):
        names = ", ".join([*_ANALYTIC, *(kind.__name__ for kind in _SAMPLED)])
        advice = f"the audit reads {names}. Give its .model to audit the predictions alone"
        raise unsupported("acquisition function", acquisition, advice)
    transform = acquisition.posterior_transform
    if transform is not None and type(transform) is not ScalarizedPosteriorTransform:
        raise unsupported("posterior transform", transform, "the audit reads ScalarizedPosteriorTransform")
    if not is_sampled(acquisition):
        return
    if acquisition._constraints:
        raise UnsupportedModelError(
            f"the constraints of {name} are not supported, because they are code and not numbers; the audit "
            "reads those of LogConstrainedExpectedImprovement"
        )
    if type(acquisition.objective) is not IdentityMCObjective:
        raise unsupported("objective", acquisition.objective, "use a ScalarizedPosteriorTransform instead")
    if acquisition.X_pending is not None and acquisition.X_pending.numel():
        raise UnsupportedModelError(f"X_pending is not supported, because it makes {name} a rule with q > 1")
    if type(acquisition.sampler) not in (type(None), SobolQMCNormalSampler, IIDNormalSampler):
        raise unsupported("sampler", acquisition.sampler, "the audit reads the Sobol and IID normal samplers")


def rule_of(acquisition: Any) -> Rule:
    """Without its draws, which may be made only when it is first called."""
    name = type(acquisition).__name__
    kind, best, beta = _ANALYTIC.get(name, "ei"), None, None
    if kind == "ucb":
        beta = _single(acquisition, "beta") if hasattr(acquisition, "beta") else Fraction(0)
    elif hasattr(acquisition, "best_f"):
        best = _single(acquisition, "best_f")
    minimize = kind != "feasibility" and not getattr(acquisition, "maximize", True)
    return Rule(
        score_of({"type": kind, "beta": beta, "best": best, "minimize": minimize}), name, "Log" in name
    )


def _single(acquisition: Any, name: str) -> Number:
    """As stored, which is in float32 unless the user gave a float64 tensor."""
    if getattr(acquisition, name).numel() != 1:
        raise unsupported("batch acquisition function", acquisition, f"give it a single {name}")
    return exact(getattr(acquisition, name).item())


def objective_of(acquisition: Any, count: int) -> tuple[dict[int, Number], Number]:
    """The weights of those of the `count` outputs that make up the objective, and the constant added."""
    if (transform := acquisition.posterior_transform) is None:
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
