"""A judgement in words: what was asked, and the answer once every rule has passed."""

from decimal import ROUND_CEILING, ROUND_FLOOR
from itertools import chain
from typing import Any

from ..judgements.question import Question
from ..judgements.rules import JudgementCertificate
from ..judgements.sampled import Sampled
from ..judgements.scores import Analytic, Hypervolume
from .figures import between, brief, counted, show, spread
from .problems import UNITS, describe_box, describe_data, describe_kernel
from .results import TRUE_FIT, Words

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
        kind = "noisy " * inner.is_noisy + "constrained " * bool(inner.limits and inner.objectives)
        title = f"the Monte Carlo {kind}{UTILITIES[inner.utility]} of {counted(inner.count, 'stored draw')}"
    elif isinstance(inner, Hypervolume):
        title = "expected hypervolume improvement"
    else:
        return "the probability of feasibility"
    return title + " times the probability of feasibility" * bool(limits)


def _sampled(score: Sampled) -> list[str]:
    lines = [f"channel {c} is {_sum(own)}" for c, own in enumerate(score.sums)]
    for name, rows in (("objective", score.objectives), ("limit", score.limits)):
        lines += [f"{name} weights {brief(row[:-1], 12)} and constant {show(row[-1])}" for row in rows]
    parts = [] if score.best is None else [f"best {show(score.best)}"]
    numbers = {name: getattr(score, name) for name in ("xi", "fallback", "tau", "tau_max", "spread")}
    parts += [f"{name} {show(value)}" for name, value in numbers.items() if value]
    lists: dict[str, list[Any]] = {"eta": score.eta, "fat limits": score.fat_limits}
    lists |= {"jitter": score.jitter, "floor": score.floors}
    parts += [f"{name} {brief(values)}" for name, values in lists.items() if any(values)]
    counts = {"anchor": len(score.anchors), "pending point": len(score.pending) + 1 - score.batch}
    parts += [counted(count, name) for name, count in counts.items() if count]
    parts += ["fat tails"] * score.fat + ["the anchors compete"] * score.compete
    parts += [f"a batch of {score.batch}"] * (score.batch > 1)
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
        boxes = f"{len(inner.lower):,} boxes with lower corners {spread([*chain(*inner.lower)])}"
        lines.append(f"of the outputs {inner.objectives}, in {boxes}")
    for limit in question.score.limits:
        ends = zip(("at least", "at most"), limit.ends, strict=True)
        bounds = " and ".join(f"{words} {show(end)}" for words, end in ends if end is not None)
        lines.append(f"output {limit.output} is feasible if {bounds}")
    return "\n".join(lines)


def judgement_problem(judgement: JudgementCertificate) -> dict[str, str]:
    question = judgement.question
    if question.box:
        found = {"box": describe_box(question.box)}
    else:
        coordinates, forbidden = spread([*chain(*question.outputs[0].listed)]), sorted(question.forbidden)
        excluded = f", of which {brief(forbidden, 12)} may not be picked" if forbidden else ""
        found = {"points": f"{question.size:,}, with coordinates {coordinates}{excluded}"}
    for j, output in enumerate(question.outputs):
        lines = [describe_kernel(output.kernel, output.width), f"prior mean {spread(output.means)}"]
        lines[-1] += f" plus the slopes {brief(output.slopes, 12)}" * any(output.slopes)
        lines[-1] += f", and {spread(output.added)} added to each variance" * any(output.added)
        lines.append(describe_data(output.y, output.noises))
        if question.reads[j] or output.listed != question.outputs[0].listed:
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
    return f"point {point}" + (f" ({brief(question.outputs[0].listed[point], 8)[1:-1]})" if known else "")


def judgement_result(judgement: JudgementCertificate) -> Words:
    question, answer, inner = judgement.question, judgement.answer, judgement.score.inner
    allowed = question.size - len(question.forbidden & set(range(question.size)))
    rivals = "allowed point of the box" if question.box else f"one of the {counted(allowed, 'allowed point')}"
    scale = UNITS["log" if question.unit == "log" else "score"]
    tolerance = f"the tolerance, {show(question.tolerance)} {UNITS[question.unit]}"
    most = "" if answer.high is None else f", and at most {show(answer.high, ROUND_CEILING)}"
    shortfall = f"at least {show(answer.low, ROUND_FLOOR)}{most}, {scale}"
    details = {"status": answer.verdict, "shortfall": shortfall}
    if answer.witness is not None:
        points = answer.witness if question.box else [answer.witness]
        details["witness"] = " with ".join(_point(question, point) for point in points)
    if answer.height:
        name = "log score of pick" if judgement.score.never_negative else "score of pick"
        details[name] = between(answer.height)
    witness = details.get("witness")
    claim = {
        "optimal": f"no {rivals} scores more than the pick"
        + ", and each earlier one scores less" * answer.is_first,
        "within-tolerance": f"no {rivals} beats the pick by more than {tolerance}",
        "miss": f"the pick is NOT good: {witness} is allowed, and beats it by more than {tolerance}",
        "undecided": f"the pick is NOT claimed to be good or a miss. Its shortfall is {shortfall}",
    }[answer.verdict]
    lines, unchecked = [f"By {_title(question)}, {claim}."], [TRUE_FIT]
    if not question.allows(question.pick):
        lines.append("The pick itself is NOT an allowed point exactly. It was scored where it is.")
    if isinstance(inner, Sampled):
        unchecked.append("how the draws were made; other draws would give other scores")
    if getattr(inner, "lower", None):
        unchecked.append("that the stored boxes cover the region that is not yet dominated")
    return Words("\n".join(lines), details, unchecked)
