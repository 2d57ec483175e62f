"""Honest certificates of judgements, for every kind of score, and a way to forge them."""

import json
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
from sampled.sampled_cases import KINDS, Case

from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.acquisitions.constrained import Certainty, Constrained
from certified_gp.acquisitions.weighted import Weighted
from certified_gp.checker import check
from certified_gp.domains.domain import Space
from certified_gp.judging.effort import Effort
from certified_gp.judging.evidence.judgements import judgement_certificate
from certified_gp.judging.judge import judge
from certified_gp.judging.lists.heights import Heights
from certified_gp.judging.model import Model
from certified_gp.numbers.exact.arrays import ExactArray

WEIGHTS = {0: Fraction(1, 3), 1: Fraction(-2)}
ANALYTIC = {
    "ei": EI(1),
    "pi": PI(0),
    "ucb": UCB(2, minimize=True),
    "constrained-ei": Constrained(EI(0), {1: (None, 0), 2: (-1, 0.5)}),
    "constrained-pi": Constrained(PI(-2, minimize=True), {1: (0.25, None)}),
    "feasible": Constrained(Certainty(), {1: (None, -1)}),
    "feasible-band": Constrained(Certainty(), {1: (-0.5, 0.5), 2: (0, 1)}),
    "weighted-ucb": Weighted(UCB(1), WEIGHTS, Fraction(5)),
    "weighted-pi": Weighted(PI(-1), WEIGHTS),
    "weighted-constrained": Constrained(Weighted(EI(1, minimize=True), WEIGHTS), {2: (-1, None)}),
}
EVERY_KIND = [*ANALYTIC, *KINDS]


def case_of(kind, slopes=None, **options):
    case = Case(kind if kind in KINDS else "qEI", added=1e-12 * kind.startswith("running"), **options)
    case.score = ANALYTIC.get(kind, case.score)
    if slopes:
        case.model = Model(tuple(replace(own, slopes=ExactArray.of(slopes)) for own in case.model.outputs))
    return case


def certified(question, budget=200_000):
    found = judge(question, Effort(budget, progress=False))
    return json.loads(json.dumps(judgement_certificate(found, found.question)))


def in_list(case, rank=0, count=5, **changes):
    """The pick has this rank among some points, by the prover's guess."""
    points = np.random.default_rng(7).random((count, case.width))
    order = np.argsort(-Heights(case.on_list(points)).bounds()[1], kind="stable")
    return certified(replace(case.on_list(points, int(order[rank])), **changes))


def on_box(case, pick=None, box=None, **changes):
    question = case.on_box(pick)
    return certified(replace(question, domain=Space(box) if box else question.domain, **changes))


@cache
def _text(kind, where):
    case = case_of(kind)
    return json.dumps(
        {
            "best": lambda: in_list(case),
            "miss": lambda: in_list(case, -1),
            "box": lambda: on_box(case),
            "box-miss": lambda: on_box(case, [case.x[np.argmin(case.y[0]), 0]]),
        }[where]()
    )


def honest(kind, where):
    return json.loads(_text(kind, where))


def changed(certificate, changes):
    """`changes` maps a dotted path to a new value, or to a function of the old one."""
    certificate = json.loads(json.dumps(certificate))
    for path, change in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        holder = certificate
        for step in steps:
            holder = holder[step if isinstance(holder, list) else str(step)]
        last = last if isinstance(holder, list) else str(last)
        holder[last] = change(holder[last]) if callable(change) else change
    return certificate


def proved(certificate, **options):
    report = check(certificate, **options)
    assert report.verdict == "proved", report.message
    return report


def ends(certificate, verdict, words, **options):
    report = check(certificate, **options)
    assert (report.verdict, report.headline, report.details) == (verdict, "", {}), report.message
    assert words in report.message, report.message
    return report
