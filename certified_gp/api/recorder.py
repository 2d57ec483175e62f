"""Recording the steps of the user's own loop, to be audited later."""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

from certified_gp.api.audit import Audit, LogPath, audit_logs
from certified_gp.auditing.adapters.common import first_distinct, message_of
from certified_gp.auditing.adapters.registry import adapter_for
from certified_gp.auditing.capture import Options, capture, require_known
from certified_gp.formats.audit_log import LogWriter
from certified_gp.numbers.exact.errors import InputError


class Recorder:
    """Appends one line to a log for each step. Keywords are those of `audit`, and hold for every step.

    Used in a `with` block, it also logs the warnings that the loop shows between steps, such as those of a
    fit. They are still shown.
    """

    def __init__(self, path: LogPath, **options: Unpack[Options]) -> None:
        require_known(options)
        self._writer, self._options = LogWriter(Path(path)), options
        self._warnings: list[str] = []
        self._listening = ExitStack()

    @property
    def path(self) -> Path:
        return self._writer.path

    def record(self, model: Any, candidates: Any = None, **options: Unpack[Options]) -> None:
        """Log the model as it is now. Call it after the pick is made, and before the next fit."""
        merged = self._options.copy()
        if any(options.get(name) is not None for name in ("kappa", "beta", "acquisition")):
            merged.update({"kappa": None, "beta": None, "acquisition": None})
        merged.update(options)
        for snapshot in capture(model, candidates, merged):
            heard = first_distinct([*snapshot.library.warnings, *self._warnings])
            self._writer.append(replace(snapshot, library=replace(snapshot.library, warnings=heard)))
        self._warnings.clear()

    def watch(self, optimizer: Any) -> Self:
        """Log every later pick of a `BayesianOptimization` or of Ax's `Client`, without changing any.

        It lasts until the end of a `with` block on the recorder, or else as long as the optimiser.
        """
        method = adapter_for(optimizer).watched(optimizer, self._record_or_warn)
        if method is None:
            raise InputError("watch takes a BayesianOptimization or a Client of Ax; for others, call record")
        if method.__name__ in vars(optimizer):
            raise InputError("a recorder already watches this optimiser")
        setattr(optimizer, method.__name__, method)
        self._listening.callback(delattr, optimizer, method.__name__)
        return self

    def _record_or_warn(self, model: Any, **options: Unpack[Options]) -> None:
        """A step that cannot be read must not cost the user a run."""
        try:
            self.record(model, **options)
        except InputError as error:
            warnings.warn(f"A pick is missing from {self.path}: {error}", stacklevel=3)

    def audit(self, **options: Any) -> Audit:
        """Audit the whole log, with the keywords of `audit_logs`."""
        return audit_logs(self.path, **options)

    def __enter__(self) -> Self:
        self._listening.enter_context(warnings.catch_warnings())
        show = warnings.showwarning

        def keep_and_show(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
            self._warnings.append(message_of(category(message) if isinstance(message, str) else message))
            show(message, category, *rest, **named)

        warnings.showwarning = keep_and_show
        return self

    def __exit__(self, *error: object) -> None:
        self._listening.close()

    def __repr__(self) -> str:
        return f"Recorder({str(self.path)!r})"
