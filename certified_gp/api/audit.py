"""Auditing a fitted model, or the logs of whole runs."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from certified_gp.auditing.capture import Options, capture
from certified_gp.auditing.judge import audit_step
from certified_gp.auditing.verdicts import AuditOutcome, AuditVerdict, Finding, StepAudit
from certified_gp.exact.errors import InputError, UndecidedError, located
from certified_gp.exact.numbers import Number, exact, finite
from certified_gp.formats.certificate import write_certificate
from certified_gp.formats.writing import write_text
from certified_gp.report.audit_summary import audit_summary, headline
from certified_gp.report.spreadsheet import audit_rows, csv_text

if TYPE_CHECKING:
    from certified_gp.formats.audit_log import Entry

LogPath = str | os.PathLike[str]


class Audit(AuditOutcome):
    """The `steps` of an audit, with the worst `verdict` and `accuracy` among them. Print it to read it."""

    def __str__(self) -> str:
        return audit_summary(self)

    def __repr__(self) -> str:
        return f"Audit({self.verdict}. {headline(self)})"

    def _repr_html_(self) -> str:
        from certified_gp.report.audit_page import audit_fragment

        return audit_fragment(self)

    def save_report(self, path: LogPath, *, min_digits: float | None = None) -> None:
        """Write one web page that needs no network. The logs are read again for its plots."""
        from certified_gp.report.audit_page import audit_page

        write_text(Path(path), audit_page(self, min_digits))

    def to_csv(self, path: LogPath | None = None) -> str:
        """The steps as CSV text, which is also written to `path` if one is given."""
        text = csv_text(audit_rows(self))
        if path is not None:
            write_text(Path(path), text)
        return text


def audit(model: Any, candidates: Any = None, **options: Unpack[Options]) -> Audit:
    """Judge one step of a floating-point search against exact arithmetic. The model is left as it was.

    `model` is a regressor of scikit-learn or scikit-optimize, an optimiser of scikit-optimize or
    bayesian-optimization, an exact GP of GPyTorch or BoTorch, BoTorch's `UpperConfidenceBound`, or one of
    `certified_gp.kernels`. A part that cannot be read exactly raises an `InputError` that names it.

    kappa, beta: the score is μ + κσ with κ = √β. Without either, only the posterior is audited, unless
        `model` carries a coefficient of its own.
    chosen: the pick, as an index or a point. It defaults to the first maximiser of the library's scores.
    minimize: the pick minimises μ − κσ. An optimiser or acquisition object knows its own direction.
    tolerance: the shortfall that is still no miss. The default follows the units of y.
    mean, and variance or std: predictions to audit in place of the model's own.
    observation_noise, mean_module, covar_module: for GPyTorch and BoTorch; see docs/auditing.md.
    X, y, noise_variance, prior_mean, added_variance: the rest of the model, when `model` is a kernel.
    label: any text, which the result repeats.
    """
    if isinstance(model, str | os.PathLike):
        raise InputError("audit takes a model; give the path of a log to audit_logs")
    return Audit(tuple(map(audit_step, capture(model, candidates, options))))


def audit_logs(
    logs: LogPath | Iterable[LogPath],
    *,
    tolerance: Any = None,
    certificates: LogPath | None = None,
    jobs: int | None = None,
    on_step: Callable[[int, int], None] | None = None,
) -> Audit:
    """Audit every step of one or more logs. A step that fails does not stop the others.

    `tolerance` replaces each step's own. `certificates` is a folder that gets one for each step. Steps are
    spread by joblib over `jobs` processes, or as a surrounding `joblib.parallel_config` says. `on_step` is
    told how many steps are done, and how many there are.
    """
    from joblib import delayed

    from certified_gp.formats.audit_log import LogReader

    paths = [Path(logs)] if isinstance(logs, str | os.PathLike) else [Path(log) for log in logs]
    if not paths:
        raise InputError("give at least one log")
    if jobs == 0:
        raise InputError("jobs: give a positive number, or -1 for all cores")
    with located("tolerance"):
        if (bound := None if tolerance is None else finite(exact(tolerance))) is not None and bound < 0:
            raise InputError("it must not be negative")
    readers = [LogReader(path) for path in paths]
    total, folder = sum(reader.count for reader in readers), _folder(certificates)
    tasks = (delayed(_audit_entry)(entry, bound, folder is not None) for entry in chain(*readers))
    steps: list[StepAudit] = []
    if on_step is not None:
        on_step(0, total)
    # Certificates are written here, since a worker may be on another machine.
    for step, certificate in _parallel(jobs)(tasks):
        if folder is not None and certificate is not None:
            target = folder / f"{_name(step, paths)}-line-{step.line}.json"
            write_certificate(certificate, target)
            step = replace(step, certificate_file=str(target))
        steps.append(step)
        if on_step is not None:
            on_step(len(steps), total)
    torn = [f"{r.path}: line {r.torn} is unfinished, as a killed run leaves it." for r in readers if r.torn]
    return Audit(tuple(steps), tuple(torn))


def _parallel(jobs: int | None) -> Any:
    """Results come one by one, unless the back end cannot do that, as `multiprocessing` cannot."""
    from joblib import Parallel

    try:
        return Parallel(jobs, return_as="generator", max_nbytes=None)
    except ValueError:
        return Parallel(jobs, max_nbytes=None)


def _folder(path: LogPath | None) -> Path | None:
    if path is None:
        return None
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from None
    return Path(path)


def _name(step: StepAudit, paths: Sequence[Path]) -> str:
    """The log's stem, behind its position if two logs share a stem."""
    log = Path(step.log or "")
    distinct = len({path.stem.casefold() for path in paths}) == len(paths)
    return log.stem if distinct else f"{paths.index(log)}-{log.stem}"


def _audit_entry(
    entry: "Entry", tolerance: Number | None, certify: bool
) -> tuple[StepAudit, dict[str, Any] | None]:
    certificate = None
    try:
        if isinstance(entry.content, InputError):
            raise entry.content
        step = audit_step(entry.content if tolerance is None else replace(entry.content, tolerance=tolerance))
        certificate = step.certificate() if certify else None
    except UndecidedError as error:
        step = _failed(entry, "undecided", str(error), "Rescale the problem, or give it some noise.")
    except (InputError, MemoryError) as error:
        cause = str(error) or "there is not enough memory for this step"
        step = replace(_failed(entry, "unreadable-step", cause, "Correct or remove the line."), error=cause)
    return replace(step, log=entry.log, line=entry.line, problem=None, snapshot=None), certificate


def _failed(entry: "Entry", code: str, cause: str, remedy: str) -> StepAudit:
    finding = Finding(code, f"{entry.log}, line {entry.line}: {cause}.", remedy)
    return StepAudit(AuditVerdict.UNDECIDED, findings=(finding,))
