"""A judgement, written as it is for the independent checker (proofs/judgements.md has the format)."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

from certified_gp.acquisitions.score import Score
from certified_gp.acquisitions.tables import spelled
from certified_gp.domains.domain import PointList, Space
from certified_gp.gp.model import required
from certified_gp.gp.rungs.history import merge
from certified_gp.judging.boxes.claim import ROOM
from certified_gp.judging.evidence.boxes import stored_cells, stored_output
from certified_gp.judging.evidence.hints import as_certificate
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.lists.judging import selection_of
from certified_gp.judging.lists.selection import Selection
from certified_gp.judging.lists.symmetry import Symmetries
from certified_gp.judging.model import Model
from certified_gp.judging.question import ListQuestion, Question
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import exact_text, round_down, round_up

# An undecided search has used its whole budget, so its cells are stated only if they are few.
_MOST_UNDECIDED_CELLS = 20_000
_HEIGHT_ROOM, _LEAST_ROOM = Fraction(1, 10**12), Fraction(1, 10**60)


def is_checkable(question: Question[Any, Any]) -> bool:
    """The checker needs its own copy of the score, and a theorem for each kernel."""
    domain, outputs = question.domain, question.model.outputs
    widths = (
        [domain.box_of(j).dimension for j in range(len(outputs))]
        if isinstance(domain, Space)
        else [points.shape[1] for points in domain.points]
    )
    return question.score.is_checkable and all(
        not output.kernel.has_table and output.kernel.is_psd_by_theorem(width)
        for output, width in zip(outputs, widths, strict=True)
    )


def judgement_certificate(found: Judgement[Any], question: Question[Any, Any]) -> dict[str, Any]:
    """Without a pick in a question about a list, it also states that the answer is the first maximiser."""
    problem = {
        "format": "certified-gp/judgement/1",
        "outputs": list(map(stored_output, question.model.outputs)),
        "score": {**question.score.stored(), "minimize": question.score.minimize},
        "tolerance": exact_text(question.tolerance or Fraction(0)),
        "unit": question.unit,
    }
    low, height = found.shortfall.low, found.log_score
    if isinstance(low, float):  # the pick's score is 0, and the verdict says all that there is to say
        low = found.allowed.high
    high = found.shortfall.high
    if 0 < high < _LEAST_ROOM:  # a bound that is this small may rest on ties that the checker cannot see
        high = min(_LEAST_ROOM, found.allowed.low) if found.is_good else _LEAST_ROOM
    result = {
        "verdict": found.verdict,
        "shortfall": [exact_text(low and round_down(low, 17)), exact_text(high)],
        "witness": None,
        "height": None if height is None else _with_room(height),
        "is_first": False,
    }
    about = _about_box if isinstance(question.domain, Space) else _about_list
    return as_certificate(problem, result, about(found, question, problem, result))


def _with_room(height: Enclosure) -> list[str]:
    room = _HEIGHT_ROOM * (1 + height.magnitude)
    return [exact_text(round_down(height.low - room, 17)), exact_text(round_up(height.high + room, 17))]


def _about_list(
    found: Judgement[int], question: ListQuestion, problem: dict[str, Any], result: dict[str, Any]
) -> dict[str, Any]:
    domain: PointList = question.domain
    forbidden = [] if domain.eligible is None else (~domain.eligible).nonzero()[0].tolist()
    problem |= {"points": domain.points[0].to_json(), "forbidden": forbidden, "pick": found.pick}
    for written, points in zip(problem["outputs"], domain.points, strict=True):
        written |= {} if points.same_as(domain.points[0]) else {"points": points.to_json()}
    result["is_first"] = question.pick is None and found.verdict == "optimal" and not found.contenders
    rival = next((index for index in (found.rival, found.best) if index is not None), None)
    if found.shortfall.is_positive and rival is not None:
        result["witness"] = rival
        return {"ties": []}
    listed = (
        required(output.on(own)) for output, own in zip(question.model.outputs, domain.points, strict=True)
    )
    if question.score.factors() is None or not (found.shortfall.is_positive or found.verdict == "optimal"):
        return {"ties": []}
    model = Model(question.model.outputs, tuple(listed))
    selection = selection_of(replace(question, model=model))
    if selection is not None and found.shortfall.is_positive:
        result["witness"] = selection.maximiser().indices[0]
    return {"ties": [] if selection is None else list(_ties(found.pick, selection, model, question.score))}


def _ties(pick: int, selection: Selection, model: Model, score: Score) -> Iterator[dict[str, Any]]:
    """For each output, the points that lemma C2 ties with the pick, among those that doubles leave open."""
    rivals = selection.rivals(pick)
    for j, _ in (score.factors() or ()) if rivals else ():
        prior = model.listed[j].prior
        symmetries = Symmetries(prior, merge(model.listed[j].history.rows))
        for rival in rivals:
            same = all(read(rival) == read(pick) for read in (prior.mean, prior.total_variance))
            permutation = symmetries.tie_permutation(pick, rival) if same else None
            for index in selection.duplicates(rival) if permutation is not None else ():
                yield {"output": j, "index": index, "permutation": permutation}


def _about_box(
    found: Judgement[Any], question: Question[Space, Any], problem: dict[str, Any], result: dict[str, Any]
) -> dict[str, Any] | None:
    space, outputs = question.domain, question.model.outputs
    problem |= {"box": space.box.to_dict(), "pick": list(map(exact_text, found.pick))}
    for j, written in enumerate(problem["outputs"]):
        written |= {"reads": spelled(reads)} if (reads := space.reading_of(j)) else {}
    if question.unit == "prior-deviation" and not all(
        output.kernel.has_constant_diagonal for output in outputs
    ):
        # The unit then depends on the point, so the tolerance is stated in scores.
        allowed = found.allowed.high if found.is_good is False else found.allowed.low
        problem |= {"tolerance": exact_text(allowed), "unit": "score"}
    if found.shortfall.is_positive:
        result["witness"] = [list(map(exact_text, point)) for point in found.best_batch or [found.best or ()]]
    claim, high = found.claim, found.shortfall.high
    cells = sum(len(layer.marks) for layer in claim.proof.layers) if claim else 0
    is_open = found.is_good is None and found.allowed.low
    is_worth_stating = found.is_good or (is_open and cells <= _MOST_UNDECIDED_CELLS)
    if claim is None or isinstance(high, float) or not is_worth_stating:
        result["shortfall"][1] = "inf"
        return None
    # The checker rounds otherwise than the search did, so it is left some room.
    high = round_up(high + max(high, found.allowed.low) * ROOM, 7)
    result["shortfall"][1] = exact_text(min(high, found.allowed.low) if found.is_good else high)
    return stored_cells(claim.proof, {str(j): depth for j, depth in claim.proof.depths})
