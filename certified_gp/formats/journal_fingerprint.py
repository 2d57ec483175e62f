"""Digests of a problem's values, one for each part, so that an edit can be named.

Journals store them, so what is hashed here is part of the journal format and must not change. It owes
nothing to how a number is spelled, or to whether a list came from a table, a grid or an array.
"""

import hashlib
import json
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certified_gp import kernels
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.search.problem.oracles import StoredOracle
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Approximate, Exact, Replay, Selector

_CHUNK = 2**16


def fingerprint(problem: Problem) -> dict[str, str]:
    """The description, the column names and the code of Python functions play no part."""
    oracle = problem.oracle
    # The acquisition is hashed with the options, since a journal compares only the parts that it has stored.
    acquisition = problem.acquisition
    rule = {} if problem.uses_coefficients else {"acquisition": [acquisition.type, acquisition.parameters()]}
    parts = {
        "numbers": problem.numbers.value,
        "candidates": _candidates(problem),
        "mean": problem.mean,
        "kernel": _kernel(problem.kernel),
        "noise_variance": problem.noise_variance,
        "horizon": problem.horizon,
        "coefficients": [problem.coefficients.kind, problem.coefficients.values],
        "initial": [[item.index, item.y, item.noise_variance] for item in problem.initial],
        "oracle": [oracle.type, oracle.values, sorted(oracle.missing)]
        if isinstance(oracle, StoredOracle)
        else None,
        "selector": _selector(problem.selector),
        "limits": problem.max_precision,
        "options": {**problem.options, **rule},
    }
    return {name: _digest(part) for name, part in parts.items()}


def lists_the_same(problem: Problem, digests: dict[str, str]) -> bool:
    """Whether the problem has the candidates of this fingerprint."""
    return digests.get("candidates") == _digest(_candidates(problem))


def _digest(part: Any) -> str:
    return hashlib.sha256(json.dumps(part, default=_text, sort_keys=True).encode()).hexdigest()[:16]


def _candidates(problem: Problem) -> list[Any]:
    return [problem.candidates.columns, sorted(problem.candidates.categories.items())]


def _kernel(kernel: kernels.Kernel) -> list[Any]:
    if isinstance(kernel, kernels.Combination):
        return [kernel.type, [_kernel(part) for part in kernel.kernels]]
    if isinstance(kernel, kernels.Named):
        return [kernel.type, kernel.parameters(), kernel.dims]
    if isinstance(kernel, kernels.Matrix):
        return [kernel.type, kernel.values]
    raise TypeError(f"{kernel!r} has no fingerprint")


def _selector(selector: Selector) -> list[Any]:
    if isinstance(selector, Exact):
        return ["exact"]
    if isinstance(selector, Replay):
        return ["replay", selector.tolerance, selector.indices]
    return ["approximate" if isinstance(selector, Approximate) else "function", selector.tolerance]


def _text(value: Fraction | ExactArray) -> str:
    return _array_digest(value) if isinstance(value, ExactArray) else _ratio(value)


def _ratio(value: Fraction) -> str:
    return f"{value.numerator:x}/{value.denominator:x};"


def _array_digest(array: ExactArray) -> str:
    """Of the shape, the nearest doubles, and then, unless those are exact, each entry that is not one."""
    digest = hashlib.sha256(json.dumps(array.shape).encode())
    doubles = array.compact.ravel()
    for start in range(0, doubles.size, _CHUNK):
        chunk = doubles[start : start + _CHUNK].astype(np.float64)
        # Zero and NaN have several bit patterns each.
        chunk = np.where(np.isnan(chunk), np.nan, np.where(chunk == 0, 0, chunk))
        digest.update(chunk.astype("<f8").tobytes())
    if not array.are_doubles and ((texts := _unless_doubles(array)) != ";").any():
        for start in range(0, texts.size, _CHUNK):
            digest.update("".join(texts[start : start + _CHUNK]).encode())
    return digest.hexdigest()


def _unless_doubles(array: ExactArray) -> NDArray[np.object_]:
    """For each entry its ratio in lowest terms, as `_ratio` spells it, or ";" if it is a double."""
    few, positions = array.tabulated()
    texts = np.full(len(few), ";", dtype=object)
    for position in np.flatnonzero(~np.isfinite(few.nearest)).tolist():
        if not isinstance(value := few.at(position), float):
            texts[position] = _ratio(value)
    finite = few.take(chosen := np.flatnonzero(np.isfinite(few.nearest)))
    tops, bottoms = finite.ratios()
    common = np.gcd(tops, bottoms)
    entries = zip(
        (tops // common).tolist(), (bottoms // common).tolist(), finite.nearest.tolist(), strict=True
    )
    texts[chosen] = [
        ";"
        if bottom.bit_count() == 1 and double.as_integer_ratio() == (top, bottom)
        else f"{top:x}/{bottom:x};"
        for top, bottom, double in entries
    ]
    return texts[positions.ravel()]
