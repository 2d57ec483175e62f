"""The result of a search, with the ways to save and show it."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from certified_gp.api.continuation import after, name_dropped_picks, no_longer_listed
from certified_gp.formats.certificate import require_room_for_certificate, write_certificate
from certified_gp.formats.writing import write_text
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import counted
from certified_gp.report.spreadsheet import csv_text, run_rows
from certified_gp.report.summary import summary
from certified_gp.search.justification import certificate
from certified_gp.search.problem.matching import moved_columns
from certified_gp.search.problem.outcome import Outcome
from certified_gp.search.problem.problem import Problem


class Result(Outcome):
    """A `status` with its `reason`, the `trace` and its `indices`, `deltas`, and the last valid `state`.

    - `status`, `reason`, `message`: a reason that ends in `-undecided` means that a budget ran out; every
      other is a fact.
    - `trace`, `indices`, `best`: the observations, initial data first.
    - `deltas`, `steps`: one for each pick, recorded before its oracle call; a step also has a lower bound
      `delta_floor` and the `rung` that settled it.
    - `best_scores`: for each pick, the best `score` as an `Enclosure`, and its `log`. A refused pick or a
      stop by `stop_below` adds one more.
    - `state`: the last valid posterior: `t`, and an `Enclosure` of each candidate's `mean` and `variance`.
    - `witness`: what refutes the kernel or shows C_t singular.
    - `to_dict()`, `certificate()`, `save_certificate(path)`: the JSON result of proofs/certificate-format.md
      and its certificate.

    Enclosures are as wide as the cheapest proof left them. With `digits=D` (`--digits D`) each is at most
    10⁻ᴰ of its value wide or, if it contains 0, at most 10⁻²ᴰ of the prior variance (for a mean, of its
    root). That takes multiple precision for every candidate, so on a long list ask `posterior` for the few
    that matter. An `Enclosure` has `low`, `high` and `in`, but no ordering.
    """

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        return cls(**vars(outcome))

    def certificate(self) -> dict[str, Any]:
        """A self-contained certificate, which `certified_gp.check` verifies."""
        return certificate(self)

    def save_certificate(self, path: str | Path) -> None:
        require_room_for_certificate(self.problem, length=len(self.trace))
        write_certificate(self.certificate(), path)

    def save_report(self, path: str | Path) -> None:
        """Write one web page that needs no network."""
        from certified_gp.report.run_page import run_page

        write_text(path, run_page(self))

    def to_csv(self, path: str | Path | None = None) -> str:
        """The steps as CSV text, which is also written to `path` if one is given."""
        return csv_text(run_rows(self), path)

    def continued(self, **changes: Any) -> Problem:
        """The problem of a new run whose initial data are this trace. `changes` are as for `Problem`.

        The horizon counts the whole trace, and candidates that were given up stay so. With new `candidates`,
        sites are found by coordinates. Picks that still wait are not carried over, and a warning names them.
        """
        given = self.problem.initial
        # Initial data may have been corrected, and an inadmissible problem has no trace.
        initial = [replace(item, y=y) for item, (_, y) in zip(given, self.trace, strict=False)] or given
        ledger, candidates = self.ledger(), self.problem.candidates
        failed = dict.fromkeys([*self.problem.failed, *(tuple(candidates.given(i)) for i in ledger.failed)])
        problem = after(self.problem.replace(initial=initial, failed=failed), self.trace[len(given) :])
        if "initial" in changes:
            raise InputError("the trace becomes the initial data, so initial cannot be given too")
        changed = problem.replace(**changes)
        for old, new in zip(problem.initial, changed.initial, strict=True):
            if new.index is None and old.index is not None:
                raise no_longer_listed(candidates.texts(old.index))
        order = moved_columns(candidates, changed.candidates, required=False) or range(
            candidates.columns.shape[1]
        )
        waiting = {index: [candidates.texts(index)[column] for column in order] for index in ledger.waiting}
        name_dropped_picks(waiting, changed.candidates)
        return changed

    def _repr_html_(self) -> str:
        from certified_gp.report.run_page import run_fragment

        return run_fragment(self)

    def __str__(self) -> str:
        return summary(self)

    def __repr__(self) -> str:
        return f"Result({self.status}, {self.reason}, {counted(len(self.trace), 'observation')})"
