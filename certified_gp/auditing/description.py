"""The model as the audit understood it, in words. Numbers are rounded here, and only here."""

from collections.abc import Sequence

from certified_gp import kernels
from certified_gp.auditing.snapshot import Snapshot, Surrogate
from certified_gp.domains.parameters import Category, Parameter
from certified_gp.judging.words import first_few
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.scalars import Number, brief, counted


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
        "box": first_few(map(_axis_text, model.space or ()), separator="; "),
        "constraints": _restrictions_text(snapshot),
        **_prior_lines(model),
        "acquisition": _acquisition(snapshot),
    }
    for position, output in enumerate(snapshot.surrogates[1:], 1):
        parts = ", ".join(f"{name} {text}" for name, text in _prior_lines(output).items() if text)
        role = "" if snapshot.rule is None else f"{snapshot.rule.score.role(position)}; "
        lines[output_name(snapshot, position)] = role + parts
    return {name: text for name, text in lines.items() if text}


def extensions(snapshot: Snapshot) -> tuple[str, ...]:
    """The features in use that go beyond the source algorithm."""
    model, score = snapshot.surrogate, None if snapshot.rule is None else snapshot.rule.score
    used = {
        "added_variance": any(model.added.distinct()),
        "box": model.space is not None,
        "minimize": score is not None and score.minimize,
        "noise_per_observation": len(model.noise_variance.distinct()) > 1,
        "pick_off_pool": snapshot.off_pool and model.space is None,
    }
    return tuple(sorted([*filter(used.get, used), *(score.extensions if score else ())]))


def _restrictions_text(snapshot: Snapshot) -> str:
    """Only the parameters that a user gives are counted, from 0."""
    space, given = snapshot.surrogate.space or (), snapshot.restrictions
    names = [axis.name or f"x{n}" for n, axis in enumerate(axis for axis in space if not axis.is_implied)]
    texts = []
    for condition in given.conditions:
        terms = (
            f"a term of {names[n]}" if isinstance(term, tuple) else f"{brief(term)}·{names[n]}"
            for n, term in condition.terms.items()
            if n < len(names)
        )
        texts.append(
            f"{' + '.join(terms) or 0} {'=' if condition.is_equality else '≤'} {brief(condition.bound)}"
        )
    texts += [counted(len(given.excluded), "excluded point")] * bool(given.excluded)
    return first_few(texts, separator="; ")


def output_name(snapshot: Snapshot, position: int) -> str:
    name = snapshot.surrogates[position].name
    return f"output {position}" + f" ({name})" * bool(name)


def _prior_lines(model: Surrogate) -> dict[str, str]:
    slopes = "" if model.slopes is None else f" + {_listed(model.slopes.values())} · x"
    standardised, added = (model.offset, model.scale) != (0, 1), any(model.added.distinct())
    return {
        "kernel": kernel_text(model.kernel),
        "prior mean": _range(model.mean, "point") + slopes,
        "noise variance": _range(model.noise_variance, "observation") if len(model.y) else "",
        "predicted variance": f"latent + {_range(model.added, 'candidate')}" if added else "latent",
        "units": f"y = {brief(model.offset)} + {brief(model.scale)} · the model's value"
        if standardised
        else "",
    }


def _axis_text(axis: Parameter) -> str:
    name = f"{axis.name} " * bool(axis.name)
    if isinstance(axis, Category):
        return f"{name}one of [{first_few(map(repr, axis.labels))}]"
    step = "" if axis.step is None else f" in steps of {brief(axis.step)}"
    return f"{name}from {brief(axis.low)} to {brief(axis.high)}{step}{' on a log scale' * axis.log}"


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
        arguments.append(f"dims=[{first_few(map(str, kernel.dims))}]")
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
    return "; ".join(
        [rule.score.short_title + f" ({rule.remark})" * bool(rule.remark), *rule.score.details()]
    )


def _listed(values: Sequence[Number]) -> str:
    return brief(values[0]) if len(values) == 1 else f"[{first_few(map(brief, values))}]"


def _range(array: ExactArray, each: str) -> str:
    values = array.distinct()
    return (
        brief(values[0]) if len(values) == 1 else f"{brief(min(values))} to {brief(max(values))}, by {each}"
    )
