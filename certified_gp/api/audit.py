"""Auditing a fitted model, or the logs of whole runs."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from certified_gp.auditing.capture import Options, capture
from certified_gp.auditing.findings.finding import NOT_LOGGED, Finding
from certified_gp.auditing.outcome import AuditOutcome
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.steps import audit_step
from certified_gp.auditing.verdicts import AuditVerdict, StepAudit
from certified_gp.formats.certificate import write_certificate
from certified_gp.formats.writing import write_text
from certified_gp.judging.effort import Effort
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import counted, nonnegative
from certified_gp.report.audit_claims import headline
from certified_gp.report.audit_spreadsheet import audit_rows
from certified_gp.report.audit_summary import audit_summary
from certified_gp.report.spreadsheet import csv_text
from certified_gp.search.certificates import UNCERTIFIED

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
        return csv_text(audit_rows(self), path)


def audit(
    model: Any, candidates: Any = None, *, budget: Any = None, memory: Any = None, **options: Unpack[Options]
) -> Audit:
    """Judge a library's pick, or those of a whole run, against exact arithmetic. The model is left as it was.

    `model` is a library's model, acquisition function, optimiser, result or likelihood object (see
    docs/libraries.md), or one of `certified_gp.kernels`. A part that cannot be read exactly raises an
    `InputError` that names it. `candidates` is a pool of points or a `Box`. An optimiser brings its own.

    - `kappa`, `beta`: the score is μ + κs with κ = √β, or μ − κs when minimising.
    - `acquisition`: one of `certified_gp.acquisitions`, or "ei" or "pi". Without a rule, here or in `model`,
      no pick is judged.
    - `chosen`: the pick, as an index or a point. Where neither you nor `model` give one, the candidate with
      the library's best score is judged in its place.
    - `minimize`: smaller values of y are better. An optimiser or acquisition object knows its own direction.
    - `tolerance`: the largest shortfall that is not a miss. docs/auditing.md has its units and defaults.
    - `budget`: the work that a proof over a box may take. With 0, the audit only looks for a miss.
    - `memory`: the bytes that such a proof may take.
    - `mean`, and `variance` or `std`: predictions to audit in place of the model's own.
    - `observation_noise`, `mean_module`, `covar_module`, `output`, `fixed_parameters`: see
      docs/libraries.md.
    - `X`, `y`, `noise_variance`, `prior_mean`, `added_variance`: the rest of the model, when `model` is a
      kernel.
    - `label`: any text, which the result repeats.
    """
    if isinstance(model, str | os.PathLike):
        raise InputError("audit takes a model; give the path of a log to audit_logs")
    effort = Effort.of(_amount("budget", budget), memory)
    return Audit(tuple(audit_step(snapshot, effort) for snapshot in capture(model, candidates, options)))


def audit_logs(
    logs: LogPath | Iterable[LogPath],
    *,
    tolerance: Any = None,
    budget: Any = None,
    memory: Any = None,
    certificates: LogPath | None = None,
    jobs: int | None = None,
    on_step: Callable[[int, int], None] | None = None,
) -> Audit:
    """Audit every step of one or more logs. A step that fails does not stop the others.

    `tolerance` replaces each step's own, and `budget` and `memory` are as in `audit`. `certificates` is a
    folder that gets one for each step. Steps are spread by joblib over `jobs` processes, or as a surrounding
    `joblib.parallel_config` says. `on_step` is told how many steps are done, and how many there are.
    """
    from joblib import delayed

    from certified_gp.formats.audit_log import LogReader

    paths = [Path(logs)] if isinstance(logs, str | os.PathLike) else [Path(log) for log in logs]
    if not paths:
        raise InputError("give at least one log")
    if jobs == 0:
        raise InputError("jobs: give a positive number, or -1 for all cores")
    bound, effort = _amount("tolerance", tolerance), Effort.of(_amount("budget", budget), memory)
    readers = [LogReader(path) for path in paths]
    total, folder = sum(reader.count for reader in readers), _folder(certificates)
    tasks = (delayed(_audit_entry)(entry, bound, effort, folder is not None) for entry in chain(*readers))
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
    notes = [f"{r.path}: line {r.torn} is unfinished, as a killed run leaves it." for r in readers if r.torn]
    if folder is not None and (lacking := sum(not (step.certificate_file or step.error) for step in steps)):
        notes.append(f"There is no certificate for {counted(lacking, 'step')}. {UNCERTIFIED}")
    return Audit(tuple(steps), tuple(notes))


def _parallel(jobs: int | None) -> Any:
    """Results come one by one, unless the back end cannot do that, as `multiprocessing` cannot."""
    from joblib import Parallel

    try:
        return Parallel(jobs, return_as="generator", max_nbytes=None)
    except ValueError:
        return Parallel(jobs, max_nbytes=None)


def _amount(name: str, given: Any) -> Fraction | None:
    return None if given is None else nonnegative(name, given)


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
    entry: "Entry", tolerance: Fraction | None, effort: Effort, certify: bool
) -> tuple[StepAudit, dict[str, Any] | None]:
    content, certificate = entry.content, None
    try:
        if isinstance(content, InputError):
            raise content
        if isinstance(content, Snapshot):
            step = audit_step(content if tolerance is None else replace(content, tolerance=tolerance), effort)
            certificate = step.certificate() if certify and step.has_certificate else None
        else:
            cause = f"The pick could not be logged: {content.not_logged}."
            finding = Finding(NOT_LOGGED, cause, "Nothing is known of this pick, so check it by other means.")
            step = StepAudit(AuditVerdict.UNDECIDED, findings=(finding,), label=content.label)
    except (InputError, MemoryError) as error:
        reason = str(error) or "there is not enough memory for this step"
        cause = f"{entry.log}, line {entry.line}: {reason}."
        finding = Finding("unreadable-step", cause, "Correct or remove the line.")
        step = StepAudit(AuditVerdict.UNDECIDED, findings=(finding,), error=reason)
    return replace(step.without_model(), log=entry.log, line=entry.line), certificate
