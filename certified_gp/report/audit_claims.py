"""What an audit says of its steps together. The words about a pick come from `judging.words`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction

from certified_gp.auditing.digits import Accuracy
from certified_gp.auditing.findings.finding import (
    ASTRAY,
    AT_BOUND,
    BETTER_FIT,
    OPEN_PICK,
    REPEATED,
    SCORE_OFF,
)
from certified_gp.auditing.outcome import AuditOutcome
from certified_gp.auditing.verdicts import AuditVerdict, Blame, StepAudit
from certified_gp.judging import words
from certified_gp.numbers.exact.scalars import counted

Steps = Sequence[StepAudit]
_NOT_ASKED = "no pick was judged"
_LEADS = {0: "No wrong pick", 1: "Fault found", 2: "Incomplete", 7: "Undecided"}
_UNJUDGED = {
    AuditVerdict.POSTERIOR_SOLVE_UNAVAILABLE: "the model has no posterior",
    AuditVerdict.INADMISSIBLE_MODEL: "the model is not a valid Gaussian process",
    AuditVerdict.UNDECIDED: "nothing could be judged",
    AuditVerdict.POSTERIOR_ONLY: _NOT_ASKED,
}
_ACCURACIES = {
    Accuracy.ACCURATE: "accurate",
    Accuracy.UNDECIDED: "neither proved accurate nor proved inaccurate",
    Accuracy.INACCURATE: "inaccurate",
    Accuracy.UNUSABLE: "missing or not finite",
}
_TROUBLES = {
    BETTER_FIT: "a far better fit exists",
    AT_BOUND: "the length scale is stuck at its bound",
    REPEATED: "the pick repeats an earlier experiment",
    SCORE_OFF: "the library's own score of its pick is off",
}
_OWNERS = {
    Blame.OPTIMISER: "the library's optimiser, which did not find the best point",
    Blame.ARITHMETIC: "the library's arithmetic, which made its scores wrong",
    Blame.DELIBERATE: "a deliberate choice of the library",
    None: "not known",
}


def worst_first(steps: Steps) -> list[int]:
    """By health, verdict, shortfall and digits. Among equals, later steps come first."""

    def badness(number: int) -> tuple[object, ...]:
        step = steps[number]
        is_grave, digits = step.verdict.is_fault or step.is_astray, min(step.digits, default=0)
        return not step.healthy, is_grave, step.verdict.severity, _shortfall(step), -digits, number

    return sorted(range(len(steps)), key=badness, reverse=True)


def misses(steps: Steps) -> list[int]:
    """The steps that missed, by how far they are proved to, from the worst down."""
    missed = [number for number, step in enumerate(steps) if step.verdict is AuditVerdict.MISS]
    return sorted(missed, key=lambda number: _shortfall(steps[number]), reverse=True)


def _shortfall(step: StepAudit) -> tuple[Fraction | float, Fraction | float]:
    """A ratio of scores and a difference of scores cannot be compared, so the ratios come first."""
    return step.least_log_delta or 0, step.least_delta or 0


def message(outcome: AuditOutcome) -> list[str]:
    """The headline, how large any misses are and whose, and what was tried on undecided picks."""
    return [headline(outcome), *about_misses(outcome.steps), *_about_open_picks(outcome.steps)]


def headline(outcome: AuditOutcome) -> str:
    """What was proved, of which picks and against what. It begins with "Healthy" if every step is."""
    steps = outcome.steps
    # That nothing was asked is no news, so it comes last.
    first, *others = sorted(_clauses(steps), key=lambda clause: clause.startswith(_NOT_ASKED))
    lead = "Healthy" if outcome.healthy else _LEADS[outcome.exit_code()]
    if lead == _LEADS[0] and not any(step.question and step.question.real_pick for step in steps):
        lead = "No wrong maximiser"
    return " ".join([f"{lead}: {first}.", *map(sentence, others)])


def _clauses(steps: Steps) -> Iterator[str]:
    if len(steps) > 1:
        if missing := sum(step.is_missing for step in steps):
            yield f"{missing:,} of {len(steps):,} picks could not be logged"
        for real_pick in (True, False):
            if judged := [step for step in steps if step.question and step.question.real_pick == real_pick]:
                yield from words.tally([step.verdict for step in judged], _asked(judged))
    elif (question := steps[0].question) is not None:
        yield decision(steps)
        if not question.real_pick:
            yield "no real pick was given, so none was judged"
    # A run has counted its missing picks above.
    unjudged = [step for step in steps if step.question is None and not (step.is_missing and len(steps) > 1)]
    counts = Counter(map(why_unjudged, sorted(unjudged, key=lambda step: -step.verdict.severity)))
    counts.update({text: sum(code in step.codes for step in steps) for code, text in _TROUBLES.items()})
    for subject, found in (
        ("the predictions are", [step.prediction_accuracy for step in steps]),
        ("the log likelihood is", [step.likelihood_accuracy for step in steps]),
    ):
        if (worst := Accuracy.worst(found)) in _ACCURACIES:
            counts[f"{subject} {_ACCURACIES[worst]}"] = found.count(worst)
    yield from (f"{text} {_where(count, steps)}".strip() for text, count in counts.items() if count)


def decision(steps: Steps) -> str:
    """What the verdict of these steps says. Their questions may differ only in the number of points."""
    return words.claim(steps[0].verdict, _asked(steps))


def _asked(steps: Steps) -> list[words.Asked]:
    return [(step.question, step.tolerance or Fraction(0)) for step in steps if step.question is not None]


def why_unjudged(step: StepAudit) -> str:
    """For a step without a judgement."""
    if step.error is not None:
        return "the line could not be read"
    return "the pick could not be logged" if step.is_missing else _UNJUDGED[step.verdict]


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def holding(clause: str, count: int, steps: Steps) -> str:
    """A sentence which says that the clause holds in `count` of the steps."""
    return sentence(", ".join(filter(None, [_where(count, steps), clause])))


def tallied(clauses: Callable[[StepAudit], Iterable[str]], steps: Steps) -> list[str]:
    """Such a sentence for each of the clauses that any step has."""
    counts = Counter(clause for step in steps for clause in clauses(step))
    return [holding(clause, count, steps) for clause, count in counts.items()]


def _where(count: int, steps: Steps) -> str:
    if len(steps) == 1:
        return ""
    return "in every step" if count == len(steps) else f"in {count:,} of {len(steps):,} steps"


def count_text(steps: Steps) -> str:
    """The lead of a run's summary, such as "6 of 18 picks missed"."""
    verdicts, missing = [step.verdict for step in steps if step.question], sum(s.is_missing for s in steps)
    lead = words.count(verdicts, [step.question for step in steps if step.question], missing)
    lead = lead if verdicts or missing else f"No pick was judged in {len(steps):,} steps"
    others = {
        "could not be logged": missing,
        "could not be read": sum(step.error is not None for step in steps),
        "had no posterior": sum(step.verdict.is_fault and step.question is None for step in steps),
        "had a poor fit": sum(not step.codes.isdisjoint([BETTER_FIT, AT_BOUND]) for step in steps),
        "repeated an experiment": sum(REPEATED in step.codes for step in steps),
    }
    rest = [f"{counted(count, 'step')} {text}" for text, count in others.items() if count]
    return f"{lead}, {'and' if misses(steps) else 'but'} {words.listed(rest)}" if rest else lead


def about_misses(steps: Steps) -> list[str]:
    """Sentences on how large the misses are, and whose they are."""
    if not (missed := misses(steps)):
        return []
    worst, median = (
        words.falling_short(found) for n in (0, len(missed) // 2) if (found := steps[missed[n]].judgement)
    )
    (owner, _), *others = owners = Counter(_OWNERS[steps[number].blame] for number in missed).most_common()
    parts = "; ".join(f"in {counted(count, 'step')} it is {whose}" for whose, count in owners)
    cause = f"The cause varies: {parts}." if others else f"The cause is {owner}."
    if len(missed) == 1:
        question = steps[missed[0]].question
        subject = "the pick" if question is None or question.real_pick else "that candidate"
        return [sentence(f"at step {missed[0]}, " * (len(steps) > 1) + f"{subject} {worst}"), cause]
    typical = f" The median miss {median}." * (len(missed) > 2)
    return [f"The worst miss, at step {missed[0]}, {worst}.{typical}", cause]


def _about_open_picks(steps: Steps) -> list[str]:
    """What was done, and what is proved all the same, where no miss was found."""
    unproved = [step for step in steps if OPEN_PICK in step.codes]
    if not (searched := [s.judgement for s in unproved if s.judgement and all(s.judgement.searched)]):
        return []
    place = f"In {counted(len(searched), 'undecided step')}, a" if len(steps) > 1 else "A"
    proved = ["the model has a posterior"]
    if all(step.prediction_accuracy is Accuracy.ACCURATE for step in unproved):
        proved.append("the library's means and standard deviations are accurate at the points compared")
    return [f"{place} {words.local_search(searched)} It is proved that {words.listed(proved)}."]


def advice(steps: Steps) -> list[str]:
    """The distinct remedies of the unhealthy steps, from the worst on. A search astray comes first."""
    unhealthy = [steps[number].findings for number in worst_first(steps) if not steps[number].healthy]
    astray = [each for code in ASTRAY for found in unhealthy for each in found if each.code == code]
    remedies: dict[str, str] = {}
    for finding in (*astray, *(found[0] for found in unhealthy if found)):
        remedies.setdefault(finding.code, finding.remedy)
    if len(remedies) > 1:
        remedies.pop(OPEN_PICK, None)  # it is about the proof, and would hide what is about the search
    return list(dict.fromkeys(filter(None, remedies.values())))
