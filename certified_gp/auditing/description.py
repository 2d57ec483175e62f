"""The model as the audit understood it, in words. Numbers are rounded here, and only here."""

from collections.abc import Sequence

from certified_gp import kernels
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Output, Snapshot, Surrogate
from certified_gp.auditing.space import Axis, Choice
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.scalars import Number, brief, counted

_SHOWN = 8


def describe(snapshot: Snapshot) -> dict[str, str]:
    model, library = snapshot.surrogate, snapshot.library
    (size, width), t = model.candidates.shape, len(model.y)
    points = (
        counted(size, "candidate")
        if model.space is None
        else f"predictions taken at {counted(size, 'point')}"
    )
    asked = snapshot.rule is not None or bool(snapshot.predictions.arrays())
    lines = {
        "library": ", ".join(filter(None, [f"{library.name} {library.version}".strip(), library.precision])),
        "settings": ", ".join(library.settings),
        "source": model.description,
        "data": f"{counted(t, 'observation')}, {f'{points}, ' * asked}{counted(width, 'column')}",
        "box": "" if model.space is None else _joined([_axis_text(axis) for axis in model.space], "; ", "{}"),
        **_prior_lines(model),
        "acquisition": _acquisition(snapshot),
    }
    for position, output in enumerate(snapshot.outputs, 1):
        parts = ", ".join(f"{name} {text}" for name, text in _prior_lines(output.surrogate).items() if text)
        lines[output_name(snapshot, position)] = f"{_role(output)}; {parts}"
    return {name: text for name, text in lines.items() if text}


def output_name(snapshot: Snapshot, position: int) -> str:
    name = snapshot.outputs[position - 1].name
    return f"output {position}" + f" ({name})" * bool(name)


def _prior_lines(model: Surrogate) -> dict[str, str]:
    slopes = "" if model.slopes is None else f" + {_listed(_values(model.slopes))} · x"
    standardised, added = (model.offset, model.scale) != (0, 1), any(model.added_variance.distinct())
    return {
        "kernel": kernel_text(model.kernel),
        "prior mean": _range(model.prior_mean, "point") + slopes,
        "noise variance": _range(model.noise_variance, "observation") if len(model.y) else "",
        "predicted variance": f"latent + {_range(model.added_variance, 'candidate')}" if added else "latent",
        "units": f"y = {brief(model.offset)} + {brief(model.scale)} · the model's value"
        if standardised
        else "",
    }


def _role(output: Output) -> str:
    if not output.is_constraint:
        return f"weight {brief(output.weight)} in the objective"
    ends = (("at least", output.low), ("at most", output.high))
    return "feasible if " + " and ".join(f"{words} {brief(end, 9)}" for words, end in ends if end is not None)


def _axis_text(axis: Axis) -> str:
    name = f"{axis.name} " * bool(axis.name)
    if isinstance(axis, Choice):
        return f"{name}one of {_joined([repr(label) for label in axis.labels[: _SHOWN + 1]])}"
    step = "" if axis.step is None else f" in steps of {brief(axis.step)}"
    return f"{name}from {brief(axis.low)} to {brief(axis.high)}{step}{' on a log scale' * axis.log}"


def rule_title(snapshot: Snapshot, rule: Rule) -> str:
    """The rule in a few words, for a headline."""
    if rule.kind == "ucb":
        title = "posterior mean" if not (rule.kappa or rule.beta) else "LCB" if rule.minimize else "UCB"
    elif rule.kind == "feasibility":
        title = "probability of feasibility"
    else:
        form = "" if rule.samples is None else "Monte Carlo " + "noisy " * (rule.samples.baseline is not None)
        title = "constrained " * bool(snapshot.constraints) + form + rule.kind.upper()
    return title


def rule_remark(snapshot: Snapshot, rule: Rule) -> str:
    """What the library's name for the rule adds to its title."""
    title = rule_title(snapshot, rule)
    return "" if rule.name == title else rule.name.removeprefix(f"{title} ").strip("()")


def kernel_text(kernel: kernels.Kernel) -> str:
    if isinstance(kernel, kernels.Combination):
        texts = [
            f"({kernel_text(part)})" if isinstance(part, kernels.Sum) else kernel_text(part)
            for part in kernel.kernels
        ]
        return kernel.symbol.join(texts)
    if isinstance(kernel, kernels.Constant):
        return brief(kernel.variance)
    if not isinstance(kernel, kernels.Named):
        return repr(kernel)
    kernel = _approx_without_repeats(kernel)
    shown = {name: v for name, v in kernel.parameters().items() if (name, v) != ("variance", (1,))}
    arguments = [f"{name}={_listed(values)}" for name, values in shown.items()]
    if kernel.dims is not None:
        arguments.append(f"dims={_joined([str(column) for column in kernel.dims])}")
    return f"{type(kernel).__name__}({', '.join(arguments)})"


def _approx_without_repeats(kernel: kernels.Named) -> kernels.Named:
    """An adapter may list a column several times, to make 1/ℓ² an exact sum of squares. Users know one ℓ."""
    dims = kernel.dims or ()
    if not isinstance(kernel, kernels.Matern) or not len(set(dims)) < len(dims) == len(kernel.lengthscale):
        return kernel
    if not all(1e-150 < length < 1e150 for length in kernel.lengthscale):
        return kernel
    weights = dict.fromkeys(dims, 0.0)
    for column, length in zip(dims, kernel.lengthscale, strict=True):
        weights[column] += float(length) ** -2
    lengths = [weight**-0.5 for weight in weights.values()]
    return kernels.Matern(kernel.nu, lengths, variance=kernel.variance, dims=list(weights))


def _acquisition(snapshot: Snapshot) -> str:
    if (rule := snapshot.rule) is None:
        return "none, so no pick is judged"
    remark = rule_remark(snapshot, rule)
    parts = [rule_title(snapshot, rule) + f" ({remark})" * bool(remark)]
    if rule.kind == "ucb":
        b = brief(rule.kappa or 0, 9) if rule.beta is None else f"√{brief(rule.beta, 9)}"
        parts.append(f"minimise μ − {b} s" if rule.minimize else f"maximise μ + {b} s")
    elif rule.kind != "feasibility":
        default = "the best observation" if rule.takes_best else "the best baseline point of the same sample"
        best, xi = (
            default if rule.best is None else brief(rule.best, 9),
            f" by ξ = {brief(rule.xi, 9)}" * bool(rule.xi),
        )
        parts.append(f"an improvement is a value {'below' if rule.minimize else 'above'} {best}{xi}")
    if (samples := rule.samples) is not None:
        baseline = "" if samples.baseline is None else f", {counted(len(samples.baseline), 'baseline point')}"
        parts.append(
            f"the library's {counted(len(samples.draws), 'stored draw')}{baseline}, τ = {brief(samples.tau)}"
        )
    if snapshot.is_weighted:
        parts.append(
            f"the objective is {brief(snapshot.shift)} + {brief(snapshot.weight)} · y + the weighted outputs"
        )
    return "; ".join(parts)


def _values(array: ExactArray) -> list[Number]:
    return [array.at(index) for index in range(len(array))]


def _listed(values: Sequence[Number]) -> str:
    return brief(values[0]) if len(values) == 1 else _joined([brief(value) for value in values[: _SHOWN + 1]])


def _joined(texts: Sequence[str], separator: str = ", ", frame: str = "[{}]") -> str:
    return frame.format(separator.join([*texts[:_SHOWN], *["..."] * (len(texts) > _SHOWN)]))


def _range(array: ExactArray, each: str) -> str:
    values = array.distinct()
    return (
        brief(values[0]) if len(values) == 1 else f"{brief(min(values))} to {brief(max(values))}, by {each}"
    )
