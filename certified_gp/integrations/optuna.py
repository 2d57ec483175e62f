"""Optuna's `GPSampler`, with a log of every pick for `certified-gp audit`."""

import threading
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import optuna

from certified_gp.api.audit import Audit, LogPath, audit_logs
from certified_gp.api.recorder import Recorder
from certified_gp.auditing.adapters.common import unlike_version
from certified_gp.numbers.exact.errors import InputError

# These stay out of the sampler, which Optuna's users pickle and share between threads.
_WRITING = threading.Lock()
_RULE: ContextVar[Any] = ContextVar("rule", default=None)


class GPSampler(optuna.samplers.GPSampler):  # type: ignore[misc]
    """It makes the same suggestions as Optuna's own, and appends a line to `log` for each that a model made.

    The other keywords are Optuna's. A pick that cannot be read, or whose trial ran elsewhere, gets a warning
    and a line that says so. The study goes on.
    """

    def __init__(self, *, log: LogPath, **options: Any) -> None:
        super().__init__(**options)
        self._recorder = Recorder(log)
        self._proposals: dict[tuple[str, int], tuple[Mapping[str, Any], Mapping[str, Any]]] = {}

    @property
    def log(self) -> Path:
        return self._recorder.path

    def audit(self, **options: Any) -> Audit:
        """Audit the whole log, with the keywords of `audit_logs`."""
        return audit_logs(self.log, **options)

    def sample_relative(self, study: Any, trial: Any, search_space: Any) -> Any:
        _RULE.set(None)
        proposal, label = super().sample_relative(study, trial, search_space), f"trial {trial.number}"
        if proposal:
            with _WRITING, self._recorder.guard(label):
                _require_followed(trial, proposal, search_space)
                if (rule := _RULE.get()) is None:
                    raise unlike_version("optuna", "GPSampler._optimize_acqf")
                self._recorder.record(rule, chosen=proposal, label=label)
                self._proposals[study.study_name, trial.number] = dict(proposal), search_space
        return proposal

    def _optimize_acqf(self, acqf: Any, *given: Any, **named: Any) -> Any:
        """This private method is the one place that sees the rule."""
        _RULE.set(acqf)
        return super()._optimize_acqf(acqf, *given, **named)

    def after_trial(self, study: Any, trial: Any, *given: Any, **named: Any) -> None:
        """A pick is logged at once, in case its trial never ends. Only now is it known where that ran."""
        if (logged := self._proposals.pop((study.study_name, trial.number), None)) is not None:
            with _WRITING, self._recorder.guard(f"trial {trial.number}", withdraws=True):
                _require_followed(trial, *logged)
                if unused := ", ".join(name for name in logged[0] if name not in trial.params):
                    raise InputError(f"Optuna's model proposed a value of {unused}, but the trial used none")
        super().after_trial(study, trial, *given, **named)


def _require_followed(trial: Any, proposal: Mapping[str, Any], searched: Mapping[str, Any]) -> None:
    """An enqueued value overrides the proposal, and so does a random one if the trial's range lacks it."""
    for name, value in {**trial.system_attrs.get("fixed_params", {}), **trial.params}.items():
        if name not in proposal:
            continue
        own, law = trial.distributions.get(name, searched[name]), searched[name]
        if law.to_internal_repr(proposal[name]) != own.to_internal_repr(value):
            raise InputError(f"Optuna's model proposed {name} = {proposal[name]}, but the trial has {value}")
        if name in trial.system_attrs.get("fixed_params", {}) or not _holds(own, law):
            raise InputError(f"Optuna's model searched values of {name} that this trial did not allow")


def _holds(own: Any, searched: Any) -> bool:
    if own == searched:
        return True
    is_on_grid = own.step is None or (own.step == searched.step and (searched.low - own.low) % own.step == 0)
    return bool(own.low <= searched.low and searched.high <= own.high and is_on_grid)
