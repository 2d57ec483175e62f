"""Writing a certificate. One that is too large for the checker is refused, before the run if possible."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from certified_gp.formats.writing import write_text
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import LimitError
from certified_gp.search.problem.oracles import TableOracle
from certified_gp.search.problem.problem import Problem


def write_certificate(certificate: dict[str, Any], path: str | Path) -> None:
    text = json.dumps(certificate, allow_nan=False) + "\n"
    _require_checkable(len(text))
    write_text(path, text)


def require_room_for_certificate(
    problem: Problem, digits: int | None = None, *, length: int | None = None
) -> None:
    """Estimate a certificate's size, from usual lengths and some of the candidates.

    `length` is that of the trace, and by default the horizon. With none, the state is short or absent.
    """
    count, horizon = len(problem.candidates), problem.horizon if isinstance(problem.horizon, int) else 0
    # Besides its digits, an end of an enclosure has a sign, leading zeros, quotes and separators.
    size = count * 4 * (max(digits or 0, 16) + 9) * (length != 0)
    size += 20 * min(count, max(horizon if length is None else length, 0)) ** 2
    size += 20 * count * isinstance(problem.oracle, TableOracle)
    if problem.candidates.axes is None and count:
        stride = count // 100 + 1
        size += stride * len(
            json.dumps(problem.candidates.columns.take(np.s_[::stride]).to_json(problem.numbers))
        )
    _require_checkable(size)


def _require_checkable(size: int) -> None:
    if size > limits.CERTIFICATE_BYTES:
        raise LimitError(
            f"the certificate would take about {size >> 20:,} MiB, and the checker reads at most "
            f"{limits.CERTIFICATE_BYTES >> 20} MiB. Use fewer candidates, observations or digits, "
            "or ask for no certificate"
        )
