"""Claims about picks, in words. Each names what was judged, and against what."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import islice
from typing import Any, TypeAlias

from certified_gp.judging.judgement import Judgement
from certified_gp.judging.question import Subject
from certified_gp.judging.shortfall import Shortfall
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.exact.scalars import (
    brief,
    counted,
    exact_text,
    finite,
    round_down,
    rounded_text,
    shorten,
)
from certified_gp.records import Step

Asked: TypeAlias = tuple[Subject, Fraction]
"""What a verdict is about, and its tolerance."""

BEST_SCORED = "the candidate with the library's best score in the pool"
MEASURES = {"δ": "the best score less the pick's score", "log δ": "log(best score / pick's score)"}
MAY_BE_FORBIDDEN = (
    "Another point scores more than the pick, but it may not have been allowed. The optimiser's call had a "
    "limit that cannot be stated exactly, such as a nonlinear constraint, a post-processing function, or a "
    "constraint that some values meet only up to rounding."
)
OPEN_BATCH = (
    "No bound is known for all the batches in a box, so only a miss can be proved. A search that moved each "
    "point of the batch in turn found no batch that is better by the tolerance. A batch that is chosen one "
    "point at a time, with the earlier ones in its baseline, can be proved good."
)
_GOOD = ("optimal", "within-tolerance")
_LOG_OF_A_FACTOR = Fraction(7, 10)  # from about 2 on, a miss is given as a factor
_UNITS = {"log": " in the logarithm", "prior-deviation": " prior standard deviations", "score": ""}


def claim(verdict: str, asked: Sequence[Asked]) -> str:
    """One verdict on one or more questions, which may differ only in their size and their tolerance."""
    subjects = [subject for subject, _ in asked]
    who = "the pick" if subjects[0].real_pick else BEST_SCORED
    among = f"{_rules(subjects)} {_field(subjects)}"
    if verdict == "optimal":
        role = "minimiser" if subjects[0].minimize and not subjects[0].on_log_scale else "maximiser"
        return f"{who} is a proved {role} of {among}"
    if verdict == "within-tolerance":
        return f"{who} is proved {_goodness(asked)}"
    if verdict == "miss":
        return f"{who} is proved to miss the best {among} by more than {_tolerance(asked)}"
    return f"no miss was found, but {who} is not proved {_goodness(asked)}"


def tally(verdicts: Sequence[str], asked: Sequence[Asked]) -> list[str]:
    """Clauses that count the verdicts on questions of any kinds. Either all are of real picks, or none."""
    is_real, good = asked[0][0].real_pick, sum(map(verdicts.count, _GOOD))
    counts = {
        "proved good": good,
        "proved to miss": verdicts.count("miss"),
        "undecided, with no miss found": verdicts.count("undecided"),
    }
    told = [f"{n:,} {'is' if n == 1 else 'are'} {text}" for text, n in counts.items() if n]
    total = counted(len(verdicts), "pick" if is_real else "step")
    clauses = [f"all {total} are proved good" if 1 < good == len(verdicts) else f"of {total}, {listed(told)}"]
    if not is_real:
        clauses.append(f"no pick was given there, so {BEST_SCORED} was judged in its place")
    return [*clauses, f"good means {_goodness(asked)}"]


def count(verdicts: Sequence[str], subjects: Sequence[Subject], unlogged: int = 0) -> str:
    """The briefest tally, such as "6 of 18 picks missed". `unlogged` more picks have no verdict."""
    noun = "pick" if all(subject.real_pick for subject in subjects) else "step"
    total, good = counted(len(verdicts) + unlogged, noun), sum(map(verdicts.count, _GOOD))
    if missed := [subject for subject, verdict in zip(subjects, verdicts, strict=True) if verdict == "miss"]:
        return f"{len(missed):,} of {total} missed{_assumed(missed, 'against points ')}"
    if verdicts and not good:
        return f"No miss was found for {len(verdicts):,} of {total}"
    return f"{good:,} of {total} proved good"


def of_observed_rival(row: int | None) -> str:
    """An observed point is proved to beat a pick from outside the pool. `row` says which, if it is known."""
    point = "An observed point" if row is None else f"The point of observation {row}"
    return (
        f"{point} scores more than the pick, by over the tolerance. It is not in the pool, so the optimiser "
        "may not have been allowed to pick it, and it proves no miss."
    )


def falling_short(found: Judgement[Any]) -> str:
    """How far a pick is proved short, as the rest of a sentence about it."""
    if found.shortfall.low == math.inf:
        return "scores exactly 0, though another point scores more"
    size, is_factor = _size_of_miss(found)
    return f"falls short of the best score by {'a factor of ' * is_factor}at least {size}"


def figure_of_miss(found: Judgement[Any]) -> tuple[str, str]:
    """The same as a figure and its caption."""
    size, is_factor = _size_of_miss(found)
    if is_factor:
        return f"× {size}", "the best point scores at least this many times as much"
    return size, "or more below the best score"


def _size_of_miss(found: Judgement[Any]) -> tuple[str, bool]:
    """A lower bound, and whether it is a factor. If not, it is a difference or a percentage of the best."""
    if isinstance(least := found.shortfall.low, float):
        return "∞", True
    if found.in_logarithms is None:
        return rounded_text(least, 3, -1), False
    if least > 1000:
        return f"exp({rounded_text(least, 4, -1)})", True
    with working_precision(64):
        if least < _LOG_OF_A_FACTOR:
            return f"{rounded_text(100 * enclosure(-(-ball(least)).expm1()).low, 2, -1)}%", False
        return rounded_text(enclosure(ball(least).exp()).low, 2, -1), True


def bounds(shortfall: Shortfall, digits: int = 3) -> str:
    """What is proved of a shortfall, rounded outward."""
    if isinstance(low := shortfall.low, float):
        return "infinite"
    least = rounded_text(low, digits, -1)
    if shortfall.high == math.inf:
        return f"at least {least}" if low else "not bounded"
    most = rounded_text(finite(shortfall.high), digits, 1)
    return most if least == most else f"{least} to {most}" if low else f"at most {most}"


def local_search(found: Sequence[Judgement[Any]]) -> str:
    """What was tried on picks that stayed undecided in a box, as the rest of a sentence after "a"."""
    efforts = {each.searched for each in found}
    (points, climbs), least = map(min, zip(*efforts, strict=True)), "at least " * (len(efforts) > 1)
    work = (
        f" that scored {least}{counted(points, 'point')} and climbed from {least}{counted(climbs, 'start')}"
    )
    return (
        f"local search{work * bool(climbs)} found no point that beats the pick by more than the tolerance. "
        "That is no proof that there is none."
    )


def _goodness(asked: Sequence[Asked]) -> str:
    """What a good pick is, for questions of any kinds."""
    subjects = [subject for subject, _ in asked]
    kinds = dict.fromkeys(subject.among for subject in subjects)
    fields = [_field([subject for subject in subjects if subject.among == kind]) for kind in kinds]
    return f"within {_tolerance(asked)} of the best {_rules(subjects)} {listed(fields, 'or')}"


def of_first_maximiser(found: Judgement[int], title: str, size: int) -> str:
    among = f"among {'these ' * (size > 1)}{counted(size, 'point')}"
    if not found.contenders:
        return f"Point {found.pick} is proved to be the first {among} with the largest {title}."
    return (
        f"Points {shorten(list(found.contenders))} could be neither ordered nor proved to tie. Point "
        f"{found.pick} is within δ = {exact_text(found.in_scores.high)} of the largest {title} {among}."
    )


def of_maximum(found: Judgement[Any], tolerance: Fraction) -> str:
    return (
        f"The maximum is enclosed to the tolerance of {brief(tolerance)}."
        if found.is_good
        else found.why_open
    )


def of_refusal(found: Judgement[int], tolerance: Fraction | None, bits: int) -> str:
    """Why a search does not take a pick. `bits` is its budget of precision."""
    delta = found.in_scores.high
    if found.contenders:
        named = first_few(map(str, found.contenders))
        return (
            f"Candidates {named} could be neither ordered nor proved to tie within {bits:,} bits. Candidate "
            f"{found.pick} is within δ = {exact_text(delta)} of the best. Use the approximate selector with "
            "a positive tolerance. More bits (limits.max_precision) help only if their scores differ."
        )
    if tolerance is not None and found.is_good is False:
        return (
            f"Candidate {found.pick} falls short of the best score by about {brief(delta, 4)}, more than the "
            f"tolerance of {brief(tolerance)}. Pick a better candidate, or raise the tolerance."
        )
    return (
        f"Candidate {found.pick} is within δ = {exact_text(delta)} of the best, but its shortfall could not "
        "be pinned down within the precision budget. Raise limits.max_precision or the tolerance."
    )


def of_steps(steps: Sequence[Step], are_first: bool, among: str, given: str = "") -> str:
    """The picks of a search, which `are_first` maximisers or else within their δ, `given` some condition."""
    each = f"{given}, each" if given else "Each"
    if are_first:
        return f"{each} pick has the best score among {among}. A tie went to the least index."
    return (
        f"{each} pick's score is at most its δ below the best score among {among}. The largest δ is "
        f"{exact_text(max(step.delta for step in steps))}."
    )


def of_missed_step(step: Step, among: str) -> str:
    return (
        f"Candidate {step.index} was not taken. Its score is at least "
        f"{rounded_text(step.delta_floor, 7, -1)} below the best score among {among}."
    )


def of_low_scores(observations: int, among: str, threshold: Fraction) -> str:
    after = counted(observations, "observation")
    return f"After {after}, the best score among {among} is at most {exact_text(threshold)}."


def of_step_bounds(step: Step) -> str:
    low, high = rounded_text(step.delta_floor, 7, -1), rounded_text(step.delta, 7, 1)
    return f"Candidate {step.index} falls short of the best score by between {low} and {high}."


def of_contenders(contenders: Sequence[int]) -> str:
    return f"The maximiser is one of the candidates {first_few(map(str, contenders))}."


def of_failed_test(found: Judgement[int], pick: int, leaders: Sequence[int], is_late: bool) -> str:
    """Why a pick fails an assertion. The `leaders` include the first maximiser.

    With `is_late` the first maximiser was demanded, and the pick is none of them.
    """
    opening, is_known = f"The pick, candidate {pick}, is", len(leaders) == 1
    if found.is_good is False and is_known:
        return f"{opening} wrong. Candidate {leaders[0]} has the best score."
    if found.is_good is False:
        return f"{opening} wrong. The best score is among candidates {list(leaders)}."
    if is_late:
        return f"{opening} not the maximiser of least index." + f" Candidate {leaders[0]} is." * is_known
    return (
        f"{opening} neither proved right nor wrong: candidates {sorted({pick, *leaders})} could not be told "
        "apart within the precision budget. Allow a larger tolerance, or raise limits.max_precision."
    )


def of_shortfall(found: Judgement[int], title: str) -> str:
    """The size of a miss, in the score with this `title`."""
    low, bounds = found.shortfall.low, found.shortfall.enclosure
    if isinstance(low, float):
        return "infinite, since the pick's score is 0 and the best is not"
    is_sharp = bounds is not None and bounds.width * 1000 <= low
    size = brief(low, 4) if is_sharp else f"at least {brief(round_down(low, 4), 4)}"
    return size + f" in the natural logarithm of the {title}" * (found.in_logarithms is not None)


def listed(texts: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def first_few(texts: Iterable[str], most: int = 8, separator: str = ", ") -> str:
    """Dots stand for any others."""
    shown = list(islice(texts, most + 1))
    return separator.join(shown if len(shown) <= most else [*shown[:most], "..."])


def _field(subjects: Sequence[Subject]) -> str:
    """What the picks competed with. The questions must be of one kind."""
    assumed = _assumed(subjects)
    if subjects[0].among == "box":
        is_part = any(subject.is_restricted for subject in subjects)
        return ("among the allowed points of the box" if is_part else "in the whole box") + assumed
    sizes = sorted({subject.points or 0 for subject in subjects})
    points = f"{sizes[0]:,} to " * (len(sizes) > 1) + counted(sizes[-1], "point")
    return f"among {'these ' * (len(subjects) == 1 < sizes[0])}{points}{assumed}"


def _assumed(subjects: Sequence[Subject], opening: str = "") -> str:
    kinds = {subject.is_assumed for subject in subjects}
    return f" ({'in some steps ' * (False in kinds)}{opening}assumed to be allowed)" * (True in kinds)


def _rules(subjects: Sequence[Subject]) -> str:
    rules = list(dict.fromkeys(subject.rule for subject in subjects))
    remarks = ", ".join(filter(None, dict.fromkeys(subject.remark for subject in subjects)))
    if len(rules) == 1:
        return rules[0] + f" ({remarks})" * bool(remarks)
    return f"score of its own rule ({'; '.join(filter(None, [listed(rules, 'or'), remarks]))})"


def _tolerance(asked: Sequence[Asked]) -> str:
    """In its own unit, unless it changes from question to question."""
    found = dict.fromkeys((subject.unit, tolerance) for subject, tolerance in asked)
    if len({unit for unit, _ in found}) < len(found):
        return "the tolerance"
    return f"the tolerance ({' or '.join(_in_unit(tolerance, unit) for unit, tolerance in found)})"


def _in_unit(tolerance: Fraction, unit: str) -> str:
    if unit == "log" and 0 < tolerance <= Fraction(1, 20):
        return f"about {brief(100 * tolerance, 2)}%"
    # Rounding the tolerance either way could make one of the claims about it false.
    return "about " * (round_down(tolerance, 4) != tolerance) + brief(tolerance, 4) + _UNITS[unit]
