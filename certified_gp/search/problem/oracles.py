"""Oracles that are data: a table by candidate, or a sequence by call."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeAlias

import numpy as np

from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import Number, Reading, is_masked


class StoredOracle(Frozen):
    """Stored observations, in which None or a masked value means unavailable."""

    type: ClassVar[str]

    def __init__(self, values: Any, missing: frozenset[int] = frozenset()) -> None:
        self.missing = missing
        if is_masked(values) and values.ndim:
            self.missing |= set(np.flatnonzero(values.mask).tolist())
            values = values.filled(0)
        if isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object):
            self.missing |= {i for i, value in enumerate(values) if value is None or is_masked(value)}
            values = [0.0 if i in self.missing else value for i, value in enumerate(values)]
        self.values = ExactArray.of(values)
        if self.values.shape[1:] == (1,):
            self.values = self.values.take(np.s_[:, 0])
        if len(self.values.shape) != 1:
            raise InputError("give the values as a flat list")

    def at(self, position: int) -> Number | None:
        return None if position >= len(self.values) or position in self.missing else self.values.at(position)

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        texts = enumerate(self.values.to_json(reading))
        return {"type": self.type, "values": [None if i in self.missing else text for i, text in texts]}


class TableOracle(StoredOracle):
    """One value for each candidate."""

    type = "table"


class SequenceOracle(StoredOracle):
    """Values in the order of the calls, wherever they are made."""

    type = "sequence"


Oracle: TypeAlias = TableOracle | SequenceOracle | Callable[[int, Any], Any]


def oracle_of(given: Any) -> Oracle | None:
    """From an oracle, a function (index, x), a problem file's mapping, or a bare table of values."""
    if given is None or isinstance(given, TableOracle | SequenceOracle) or callable(given):
        oracle: Oracle | None = given
        return oracle
    if not isinstance(given, Mapping):
        return TableOracle(given)
    for kind in (TableOracle, SequenceOracle):
        if given.get("type") == kind.type and set(given) == {"type", "values"}:
            return kind(given["values"])
    raise InputError('give a function (index, x), or {"type": "table" or "sequence", "values": [...]}')
