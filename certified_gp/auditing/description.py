"""The model as the audit understood it, in words. Numbers are rounded here, and only here."""

from collections.abc import Sequence

from certified_gp import kernels
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.numbers import Number, brief, counted

_SHOWN = 8


def describe(snapshot: Snapshot) -> dict[str, str]:
    model, library = snapshot.surrogate, snapshot.library
    (size, width), t = model.candidates.shape, len(model.y)
    slopes = "" if model.slopes is None else f" + {_listed(_values(model.slopes))} · x"
    standardised = (model.offset, model.scale) != (0, 1)
    lines = {
        "library": ", ".join(filter(None, [f"{library.name} {library.version}".strip(), library.precision])),
        "source": model.description,
        "data": f"{counted(t, 'observation')}, {counted(size, 'candidate')}, {counted(width, 'column')}",
        "kernel": kernel_text(model.kernel),
        "prior mean": _range(model.prior_mean, "point") + slopes,
        "noise variance": _range(model.noise_variance, "observation") if t else "",
        "predicted variance": f"latent + {_range(model.added_variance, 'candidate')}"
        if any(model.added_variance.distinct())
        else "latent",
        "units": f"y = {brief(model.offset)} + {brief(model.scale)} · the above" if standardised else "",
        "acquisition": _acquisition(snapshot),
    }
    return {name: text for name, text in lines.items() if text}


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
    shown = {name: v for name, v in kernel.parameters().items() if (name, v) != ("variance", (1,))}
    arguments = [f"{name}={_listed(values)}" for name, values in shown.items()]
    if kernel.dims is not None:
        arguments.append(f"dims={_joined([str(column) for column in kernel.dims])}")
    return f"{type(kernel).__name__}({', '.join(arguments)})"


def _acquisition(snapshot: Snapshot) -> str:
    if (rule := snapshot.rule) is None:
        return "none, so only the posterior is audited"
    b = brief(rule.kappa or 0, 9) if rule.beta is None else f"√{brief(rule.beta, 9)}"
    return f"minimise μ − {b} σ" if rule.minimize else f"maximise μ + {b} σ"


def _values(array: ExactArray) -> list[Number]:
    return [array.at(index) for index in range(len(array))]


def _listed(values: Sequence[Number]) -> str:
    return brief(values[0]) if len(values) == 1 else _joined([brief(value) for value in values[: _SHOWN + 1]])


def _joined(texts: Sequence[str]) -> str:
    return f"[{', '.join(texts[:_SHOWN])}{', ...' * (len(texts) > _SHOWN)}]"


def _range(array: ExactArray, each: str) -> str:
    values = array.distinct()
    return (
        brief(values[0]) if len(values) == 1 else f"{brief(min(values))} to {brief(max(values))}, by {each}"
    )
