"""A judgement in words: what was asked, and the answer once every rule has passed."""

from decimal import ROUND_CEILING, ROUND_FLOOR
from itertools import chain
from typing import Any

from ..pick_problem import Question
from ..pick_rules import JudgementCertificate
from ..pick_sampled import Sampled
from ..pick_scores import Analytic, Hypervolume
from .figures import brief, counted, show, spread
from .problems import UNITS, describe_box, describe_kernel

UTILITIES = {
    "improvement": "improvement",
    "hypervolume": "hypervolume improvement",
    "feasibility": "probability of feasibility",
    "ucb": "upper confidence bound",
    "value": "mean",
}


def _title(question: Question) -> str:
    inner, limits = question.score.inner, question.score.limits
    if isinstance(inner, Analytic):
        title = inner.acquisition.name + " of weighted outputs" * (not inner.is_plain)
    elif isinstance(inner, Sampled):
        noisy, constrained = (
            "noisy " * inner.is_noisy,
            "constrained " * bool(inner.limits and inner.objectives),
        )
        draws = counted(inner.count, "stored draw")
        title = f"the Monte Carlo {noisy}{constrained}{UTILITIES[inner.utility]} of {draws}"
    elif isinstance(inner, Hypervolume):
        title = "expected hypervolume improvement"
    else:
        return "the probability of feasibility"
    return title + " times the probability of feasibility" * bool(limits)


def _sampled(score: Sampled) -> list[str]:
    lines = [f"channel {c} is {_sum(own)}" for c, own in enumerate(score.sums)]
    for name, rows in (("objective", score.objectives), ("limit", score.limits)):
        lines += [f"{name} weights {brief(row[:-1], 12)} and constant {show(row[-1])}" for row in rows]
    numbers = {name: getattr(score, name) for name in ("best", "xi", "fallback", "tau", "tau_max", "spread")}
    parts = [
        f"{name} {show(value)}" for name, value in numbers.items() if value or (value == 0 and name == "best")
    ]
    lists: dict[str, list[Any]] = {
        "eta": score.eta,
        "fat limits": score.fat_limits,
        "jitter": score.jitter,
        "floor": score.floors,
    }
    parts += [f"{name} {brief(values)}" for name, values in lists.items() if any(values)]
    counts = {"anchor": len(score.anchors), "pending point": len(score.pending) + 1 - score.batch}
    parts += [counted(count, name) for name, count in counts.items() if count]
    flags = {
        "fat tails": score.fat,
        "the anchors compete": score.compete,
        f"a batch of {score.batch}": score.batch > 1,
    }
    parts += [name for name, holds in flags.items() if holds]
    draws = f"draws {spread([*chain(*chain(*score.draws))])}"
    boxes = [f"lower corners of the boxes {spread([*chain(*score.lower)])}"] * bool(score.lower)
    return [*lines, ", ".join([*parts, draws, *boxes])]


def _sum(weights: dict[int, Any]) -> str:
    return " + ".join(f"{show(weight)} times output {j}" for j, weight in weights.items())


def _score(question: Question) -> str:
    inner = question.score.inner
    is_minimised = question.written_score["minimize"] and bool(inner.weights)  # feasibility has no objective
    lines = [_title(question) + ", where smaller values of the objective are better" * is_minimised]
    if isinstance(inner, Analytic):
        lines.append(", ".join(f"{name} {show(value)}" for name, value in inner.parameters.items()))
        lines += [f"the objective is {show(inner.shift)} + {_sum(inner.weights)}"] * (not inner.is_plain)
    elif isinstance(inner, Sampled):
        lines += _sampled(inner)
    elif isinstance(inner, Hypervolume):
        corners = spread([*chain(*inner.lower)])
        lines.append(
            f"of the outputs {inner.objectives}, in {len(inner.lower):,} boxes with lower corners {corners}"
        )
    for limit in question.score.limits:
        ends = zip(("at least", "at most"), limit.ends, strict=True)
        bounds = " and ".join(f"{words} {show(end)}" for words, end in ends if end is not None)
        lines.append(f"output {limit.output} is feasible if {bounds}")
    return "\n".join(lines)


def describe_question(question: Question) -> dict[str, str]:
    if question.box:
        found = {"box": describe_box(question.box)}
    else:
        excluded = f", of which {brief(sorted(question.forbidden), 12)} may not be picked" * bool(
            question.forbidden
        )
        found = {
            "points": f"{question.size:,}, with coordinates {spread([*chain(*question.lists[0])])}{excluded}"
        }
    for j, output in enumerate(question.outputs):
        lines = [describe_kernel(output.kernel, output.width), f"prior mean {spread(output.means)}"]
        lines[-1] += f" plus the slopes {brief(output.slopes, 12)}" * any(output.slopes)
        lines[-1] += f", and {spread(output.added)} added to each variance" * any(output.added)
        data = f", with y {spread(output.y)} and noise variance {spread(output.noises)}" * bool(output.y)
        lines.append(counted(len(output.y), "observation") + data)
        if question.reads[j] or question.lists[j] != question.lists[0]:
            lines.append("it reads the points in coordinates of its own")
        found[f"output {j}"] = "\n".join(lines)
    return found | {
        "score": _score(question),
        "pick": _point(question, question.pick),
        "tolerance": f"{show(question.tolerance)} {UNITS[question.unit]}",
    }


def _point(question: Question, point: Any) -> str:
    if question.box:
        return f"the point {brief(point, 50)}"
    known = 0 <= point < question.size
    return f"point {point}" + (f" ({brief(question.lists[0][point], 8)[1:-1]})" if known else "")


def describe_answer(judgement: JudgementCertificate) -> tuple[str, dict[str, str], list[str]]:
    question, answer, inner = judgement.question, judgement.answer, judgement.score.inner
    allowed = question.size - len(question.forbidden & set(range(question.size)))
    rivals = "allowed point of the box" if question.box else f"one of the {counted(allowed, 'allowed point')}"
    scale = UNITS["log" if question.unit == "log" else "score"]
    tolerance = f"the tolerance, {show(question.tolerance)} {UNITS[question.unit]}"
    most = "" if answer.high is None else f", and at most {show(answer.high, ROUND_CEILING)}"
    details = {
        "status": answer.verdict,
        "shortfall": f"at least {show(answer.low, ROUND_FLOOR)}{most}, {scale}",
    }
    if answer.witness is not None:
        points = answer.witness if question.box else [answer.witness]
        details["witness"] = " with ".join(_point(question, point) for point in points)
    if answer.height:
        name = "log score of pick" if judgement.score.never_negative else "score of pick"
        details[name] = (
            f"between {show(answer.height[0], ROUND_FLOOR)} and {show(answer.height[1], ROUND_CEILING)}"
        )
    witness = details.get("witness")
    claim = {
        "optimal": f"no {rivals} scores more than the pick"
        + ", and each earlier one scores less" * answer.is_first,
        "within-tolerance": f"no {rivals} beats the pick by more than {tolerance}",
        "miss": f"the pick is NOT good: {witness} is allowed, and beats it by more than {tolerance}",
        "undecided": f"the pick is NOT claimed to be good or a miss. Its shortfall is {details['shortfall']}",
    }[answer.verdict]
    lines, unchecked = [f"By {_title(question)}, {claim}."], []
    if not question.allows(question.pick):
        lines.append("The pick itself is NOT an allowed point exactly. It was scored where it is.")
    if isinstance(inner, Sampled):
        unchecked.append("how the draws were made; other draws would give other scores")
    if getattr(inner, "lower", None):
        unchecked.append("that the stored boxes cover the region that is not yet dominated")
    return "\n".join(lines), details, unchecked
