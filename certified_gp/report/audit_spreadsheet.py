"""The rows of an audit's CSV. They stand apart so that a search loads nothing of the audits."""

import json
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction

from certified_gp.auditing.outcome import AuditOutcome
from certified_gp.report.spreadsheet import Cell, number
from certified_gp.report.text import at_least, at_most


def audit_rows(outcome: AuditOutcome) -> Iterator[list[Cell]]:
    """A row for each step. What was not asked, or not proved, is left empty."""
    for position, step in enumerate(outcome.steps):
        rank, delta = step.rank_bounds or (None, None), step.delta
        question, floor = step.question, step.least_log_delta
        cells: dict[str, Cell] = {
            "step": position,
            "t": step.t,
            "verdict": step.verdict.value,
            "accuracy": step.accuracy.value,
            "chosen": step.chosen,
            "best": step.best,
            "rank_low": rank[0],
            "rank_high": rank[1],
            "delta": None if delta is None else Decimal(at_most(delta.high)),
            "delta_floor": None if step.least_delta is None else Decimal(at_least(step.least_delta)),
            "tolerance": number(step.tolerance),
            "mean_digits": number(step.mean_digits),
            "variance_digits": number(step.variance_digits),
            "variance_digits_of_prior": number(step.variance_digits_of_prior),
            "findings": " ".join(finding.code for finding in step.findings),
            "label": step.label,
            "log": step.log,
            "line": step.line,
            "log_delta": None if step.log_delta is None else Decimal(at_most(step.log_delta.high)),
            "log_delta_floor": Decimal(at_least(floor)) if isinstance(floor, Fraction) else number(floor),
            "rule": None if question is None else question.rule,
            "among": None if question is None else question.among,
            "real_pick": None if question is None else int(question.real_pick),
            "blame": step.blame and step.blame.value,
            "chosen_x": None if step.chosen_x is None else json.dumps(step.chosen_x, ensure_ascii=False),
            "best_x": None if step.best_x is None else json.dumps(step.best_x, ensure_ascii=False),
            "log_likelihood_digits": number(step.log_likelihood_digits),
        }
        if position == 0:
            yield list(cells)
        yield list(cells.values())
