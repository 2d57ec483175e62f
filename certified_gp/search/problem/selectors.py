"""The rules that choose the next candidate."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import Reading, nonnegative, stored_text, whole_number


class Exact(Frozen):
    """The maximiser of least index, with δ = 0."""

    tolerance = None

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        return {"type": "exact"}


class Approximate(Frozen):
    """A candidate whose score is proved to be within `tolerance` of the maximum.

    Candidates are tried in order, but an undecided one is passed over, so no least index is claimed.
    """

    def __init__(self, tolerance: Any) -> None:
        self.tolerance = nonnegative("tolerance", tolerance)

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        return {"type": "approximate", "tolerance": stored_text(self.tolerance, reading)}


class Replay(Frozen):
    """Picks made elsewhere, one for each step after the initial data."""

    def __init__(self, indices: Iterable[Any], tolerance: Any = None) -> None:
        with located("indices"):
            if not isinstance(indices, Iterable) or isinstance(indices, str):
                raise InputError("give a list of candidate indices")
            self.indices = tuple(map(whole_number, indices))
        self.tolerance = None if tolerance is None else nonnegative("tolerance", tolerance)

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        bound = {} if self.tolerance is None else {"tolerance": stored_text(self.tolerance, reading)}
        return {"type": "replay", "indices": list(self.indices), **bound}


class Custom(Frozen):
    """A Python function that is given a `SelectorView` and returns a candidate's index."""

    def __init__(self, function: Callable[[Any], Any], tolerance: Any = None) -> None:
        self.function = function
        self.tolerance = None if tolerance is None else nonnegative("tolerance", tolerance)

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        raise InputError("a Python selector cannot be stored in a file; replay its picks instead")


Selector: TypeAlias = Exact | Approximate | Replay | Custom


def selector_of(given: Any) -> Selector:
    """From a selector, a function, or a problem file's mapping."""
    if isinstance(given, Selector):
        return given
    if callable(given):
        return Custom(given)
    fields = dict(given) if isinstance(given, Mapping) else {"type": given or "exact"}
    kind = fields.pop("type", None)
    if kind == "exact" and not fields:
        return Exact()
    if kind == "approximate" and set(fields) == {"tolerance"}:
        return Approximate(**fields)
    if kind == "replay" and {"indices"} <= set(fields) <= {"indices", "tolerance"}:
        return Replay(**fields)
    raise InputError(
        'give {"type": "exact"}, {"type": "approximate", "tolerance": ...}, '
        '{"type": "replay", "indices": [...]} or a function'
    )
