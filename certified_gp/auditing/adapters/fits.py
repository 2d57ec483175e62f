"""Which hyperparameters each library fits, within what bounds and under what priors.

One that cannot be read is left out, and so is held at its value. A better fit of the others is still better.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from certified_gp.auditing.adapters.common import doubles
from certified_gp.auditing.adapters.scikit_kernels import name_of, parts_of
from certified_gp.auditing.adapters.torch_modules import TorchTranslation
from certified_gp.auditing.adapters.translation import Translation
from certified_gp.auditing.fit import FLAT, Fit, Hyperparameter, Role
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import Number, exact, nearest_float

_HALF, _ONE, _ZERO = Fraction(1, 2), Fraction(1), Fraction(0)
_SCIKIT_ROLES: dict[str, Role] = {
    "constant_value": "variance",
    "length_scale": "lengthscale",
    "periodicity": "period",
    "alpha": "alpha",
    "sigma_0": "offset",
    "noise_level": "noise",
}
_TORCH_ROLES: dict[str, Role] = {
    "outputscale": "variance",
    "constant": "variance",
    "variance": "variance",
    "lengthscale": "lengthscale",
    "period_length": "period",
    "alpha": "alpha",
    "offset": "offset",
    "noise": "noise",
}
_POWERS = {
    ("HammingKernel", "lengthscale"): -_HALF,
    ("DotProduct", "offset"): Fraction(2),
    ("PeriodicKernel", "lengthscale"): _HALF,
    ("CategoricalKernel", "lengthscale"): _HALF,
}
_OPTUNA_LEAST_NOISE = 1e-6
_Prior: TypeAlias = tuple[Number, ...]


class _Reader:
    def __init__(self, ours: Translation) -> None:
        self.leaves: list[Any] = list(ours.kernel.leaves())
        self.sources, self.found = ours.sources, list[Hyperparameter]()

    def add(
        self,
        name: str,
        role: Role,
        part: int,
        values: Any,
        bounds: Any,
        power: Number,
        priors: Sequence[_Prior] = (),
    ) -> list[int]:
        """One number, or one for each column that the leaf reads. It returns the positions that it took."""
        values, groups = np.ravel(values), dict[int, list[int]]()
        if len(values) > 1 and role in ("lengthscale", "period"):
            for column in dict.fromkeys(self.leaves[part].columns(len(self.sources))):
                groups.setdefault(self.sources[column], []).append(column)
        columns, taken = list(groups.values()) or [[]], []
        for index, (low, high) in enumerate(np.broadcast_to(bounds, (len(values), 2)).tolist()):
            if len(columns) == len(values) and 1e-300 < values[index] < 1e300 and max(low, 0) < high:
                label, value = name + f"[{index}]" * (len(values) > 1), exact(values[index])
                ends = exact(max(low, 0)), exact(high)
                free = Hyperparameter(label, role, value, *ends, part, tuple(columns[index]), power)
                self.found.append(replace(free, prior=priors[index]) if priors else free)
                taken.append(index)
        return taken

    def agrees(self, values: Floats, change: float) -> bool:
        """Whether the library's log prior changes as ours does, from the present values to these."""
        v = np.array([[nearest_float(each.value) for each in self.found], values])
        weights = np.array([[nearest_float(term) for term in each.prior] for each in self.found])
        before, after = np.einsum("kij,jk->i", [np.log(v), np.log(v) ** 2, v, v * v, 1 / v], weights)
        return math.isclose(after - before, change, abs_tol=1e-5 * (1 + abs(before) + abs(after)))

    def fit(self, is_assumed: bool) -> Fit | None:
        return Fit(tuple(self.found), is_assumed) if self.found else None


def scikit_fit(model: Any, theirs: Any, ours: Translation) -> Fit | None:
    """scikit-learn has bounds and no priors. An optimiser of the user's own may have another objective."""
    if model.optimizer is None or not hasattr(model, "X_train_"):
        return None
    reader, named, part = _Reader(ours), list(_scikit_leaves(theirs, "", True)), 0
    if any(leaf is None for _, leaf in named):
        return None
    for prefix, leaf in named:
        is_noise = name_of(leaf) == "WhiteKernel"
        if is_noise and not leaf.noise_level and getattr(model, "noise_", None):
            # scikit-optimize moves the fitted noise out of the kernel, and forgets its bounds there.
            whites = [each for each in parts_of(model.kernel) if name_of(each) == "WhiteKernel"]
            if len(whites) != 1:
                continue
            leaf = type(leaf)(model.noise_, whites[0].noise_level_bounds)
        for each in leaf.hyperparameters:
            role = None if each.fixed else _SCIKIT_ROLES.get(each.name)
            if role and (is_noise or role in reader.leaves[part].parameters()):
                power, values = _POWERS.get((name_of(leaf), role), _ONE), getattr(leaf, each.name)
                reader.add(prefix + each.name, role, 0 if is_noise else part, values, each.bounds, power)
        part += not is_noise
    return reader.fit(callable(model.optimizer))


def _scikit_leaves(kernel: Any, prefix: str, is_term: bool) -> Iterator[tuple[str, Any]]:
    """With the prefix that `set_params` takes. None is a part whose parameters enter in another way."""
    if (name := name_of(kernel)) in ("Sum", "Product"):
        for key in ("k1", "k2"):
            yield from _scikit_leaves(getattr(kernel, key), f"{prefix}{key}__", is_term and name == "Sum")
    else:
        yield prefix, None if name == "Exponentiation" or (name == "WhiteKernel" and not is_term) else kernel


def optuna_fit(regressor: Any, ours: Translation) -> Fit | None:
    """With `deterministic_objective`, the noise is exactly its floor, and is not fitted."""
    from optuna._gp.prior import default_log_prior

    reader, tenth, twin = _Reader(ours), exact(0.1), copy.copy(regressor)
    priors: dict[str, tuple[Role, float, Number, _Prior]] = {
        "inverse_squared_lengthscales": ("lengthscale", 0, -_HALF, (_ZERO, _ZERO, -tenth, _ZERO, -tenth)),
        "kernel_scale": ("variance", 0, _ONE, (_ONE, _ZERO, -_ONE, _ZERO, _ZERO)),
        "noise_var": ("noise", _OPTUNA_LEAST_NOISE, _ONE, (exact(1.1 - 1), _ZERO, -30 * _ONE, _ZERO, _ZERO)),
    }
    for name, (role, low, power, prior) in priors.items():
        if (values := doubles(getattr(regressor, name))).min() > low:
            reader.add(name, role, 0, values, (low, math.inf), power, [prior] * values.size)
            setattr(twin, name, 3 * getattr(regressor, name))
    moved = np.array([3 * nearest_float(each.value) for each in reader.found])
    change = float(default_log_prior(twin) - default_log_prior(regressor))
    return reader.fit(True) if reader.found and reader.agrees(moved, change) else None


def torch_fit(model: Any, ours: TorchTranslation) -> Fit | None:
    """`model` is a copy. Its priors are code, so our reading is compared with them at other values."""
    reader, holders = _Reader(ours), ours.holders
    names = {id(each): name for name, each in model.named_modules()}
    if len(names.keys() & map(id, holders)) != len(reader.leaves) or any(model.added_loss_terms()):
        return None
    noises = [getattr(model.likelihood, name, None) for name in ("noise_covar", "second_noise_covar")]
    parts: list[tuple[int, Any]] = [*enumerate(holders), *((0, each) for each in noises if id(each) in names)]
    priors, moved = [each[1:4] for each in model.named_priors()], []
    for part, holder in parts:
        for key, raw in holder.named_parameters(recurse=False):
            name, limits = key.removeprefix("raw_"), holder._constraints.get(f"{key}_constraint")
            if (role := _TORCH_ROLES.get(name)) is None or limits is None or not raw.requires_grad:
                continue
            values = getattr(holder, name)
            own = [prior for owner, prior, read in priors if owner is holder and read(owner).equal(values)]
            terms = _torch_prior(own[0], values.numel()) if own else [FLAT] * values.numel()
            if terms is None or len(own) > 1 or role not in ("noise", *reader.leaves[part].parameters()):
                continue
            low, high = (doubles(end).ravel() for end in (limits.lower_bound, limits.upper_bound))
            ends = np.stack(np.broadcast_arrays(low, high), 1)
            power = _POWERS.get((type(holder).__name__, role), _ONE)
            taken = reader.add(f"{names[id(holder)]}.{name}", role, part, doubles(values), ends, power, terms)
            moved.append((holder, name, raw, raw.data, taken))

    def log_prior() -> float:
        return sum(float(prior.log_prob(read(owner)).sum()) for owner, prior, read in priors)

    try:
        before = log_prior()
        for number, (_, _, raw, data, taken) in enumerate(moved):
            raw.data = data.contiguous().clone()
            raw.data.view(-1)[taken] += 1 / (2 + number)
        values = [v for holder, name, *_, at in moved for v in doubles(getattr(holder, name)).ravel()[at]]
        return reader.fit(True) if values and reader.agrees(np.array(values), log_prior() - before) else None
    except ValueError:
        return None  # a prior refuses the values, so it has bounds that were not read
    finally:
        for _, _, raw, data, _ in moved:
            raw.data = data


def _torch_prior(prior: Any, count: int) -> list[_Prior] | None:
    kind = type(prior).__name__
    if kind not in ("GammaPrior", "LogNormalPrior", "NormalPrior") or prior._transform is not None:
        return None
    pair = (prior.concentration, prior.rate) if kind == "GammaPrior" else (prior.loc, prior.scale)
    if any(each.numel() not in (1, count) for each in pair):
        return None
    terms: list[_Prior] = []
    for a, b in zip(*(map(exact, np.resize(doubles(each), count).tolist()) for each in pair), strict=True):
        if kind == "GammaPrior":
            terms.append((a - 1, _ZERO, -b, _ZERO, _ZERO))
        elif kind == "LogNormalPrior":
            terms.append((a / b**2 - 1, -_HALF / b**2, _ZERO, _ZERO, _ZERO))
        else:
            terms.append((_ZERO, _ZERO, a / b**2, -_HALF / b**2, _ZERO))
    return terms
