"""Optuna's `GPSampler`, with a log of every pick for `certified-gp audit`."""

import threading
import warnings
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import optuna

from certified_gp.api.audit import Audit, LogPath, audit_logs
from certified_gp.api.recorder import Recorder
from certified_gp.numbers.exact.errors import InputError

# These stay out of the sampler, which Optuna's users pickle and share between threads.
_WRITING = threading.Lock()
_TRIAL: ContextVar[int] = ContextVar("trial")


class GPSampler(optuna.samplers.GPSampler):  # type: ignore[misc]
    """It makes the same suggestions as Optuna's own, and appends a line to `log` for each that a model made.

    The other keywords are Optuna's. A pick by a rule that the audit cannot read gets a warning and no line.
    """

    def __init__(self, *, log: LogPath, **options: Any) -> None:
        if not hasattr(optuna.samplers.GPSampler, "_optimize_acqf"):
            raise InputError(f"Optuna {optuna.__version__} is not supported: its picks cannot be observed")
        super().__init__(**options)
        self.log: Path = Recorder(log).path

    def audit(self, **options: Any) -> Audit:
        """Audit the whole log, with the keywords of `audit_logs`."""
        return audit_logs(self.log, **options)

    def sample_relative(self, study: Any, trial: Any, search_space: Any) -> Any:
        _TRIAL.set(trial.number)
        return super().sample_relative(study, trial, search_space)

    def _optimize_acqf(self, acqf: Any, best_params: Any) -> Any:
        """This private method is the one place that sees both the rule and the pick."""
        pick = super()._optimize_acqf(acqf, best_params)
        try:
            params = acqf.search_space.get_unnormalized_param(pick)
            with _WRITING:
                Recorder(self.log).record(acqf, chosen=params, label=f"trial {_TRIAL.get()}")
        except InputError as error:
            warnings.warn(f"Trial {_TRIAL.get()} is missing from {self.log}: {error}", stacklevel=1)
        return pick
