"""Rule R5 on a box: no allowed point of any cell of the tree is above the bar (proofs/judgements.md)."""

from collections.abc import Callable
from typing import Any

from ..arithmetic.intervals import Interval
from ..boxes.axes import Box, by_column
from ..boxes.outputs import BoxOutput
from ..boxes.proof import BoxProof
from ..boxes.raised import Raised
from ..boxes.tree import BY_VERTICES, Chunk, Cover
from ..limits import Beyond, hold, require
from ..model.bounds import Loadings
from ..model.outputs import Point
from ..reading import fields
from ..sieve import Sieve
from .ceilings import Ceilings
from .cells import Cells
from .channels import Channel
from .formulas import ACCURACIES
from .question import Question

MARKS = "vptd"
# Each attempt is tighter than the last, in the moments or in the functions. The last stage is slow.
CHEAP = [(0, ACCURACIES[0]), (-2, ACCURACIES[1]), (-2, ACCURACIES[2])]
COSTLY = [(-2, ACCURACIES[3]), (-1, ACCURACIES[3])]


def read_cover(value: Any, box: Box, outputs: int) -> Cover:
    fields(value, "evidence", "reach depth layers", "multipliers")
    return Cover(value, box, MARKS, by_column(value["depth"], "depth", outputs))


def _on_box(question: Question, j: int, cover: Cover, ceilings: Ceilings) -> BoxOutput:
    reads, channel, depth = question.reads[j], ceilings.channel_of(j), cover.depths.get(j)
    maps = {column: part.line for part in reads for column in part.columns if part.line}
    columns = [column for part in reads for column in part.columns]
    if reads and not (all(part.line for part in reads) and columns == [*range(cover.box.width)]):
        raise Beyond("the checker bounds an output over a box only if it reads each column along a line")
    require(not (depth and channel), "R5", "lemma X10 does not cover anchors")
    joint = channel.joint if channel else None
    return BoxOutput(question.outputs[j], ceilings.model.posteriors[j], cover.box, depth, maps, joint)


class JudgedProof(BoxProof):
    """`exactly` applies the exact rules to one point."""

    rule = "R5"

    def __init__(
        self, question: Question, cover: Cover, ceilings: Ceilings, exactly: Callable[[Point], None]
    ):
        self.question, self.ceilings, self.exactly = question, ceilings, exactly
        super().__init__(cover, {j: _on_box(question, j, cover, ceilings) for j in question.score.outputs})

    def require_under(self, sieve: Sieve) -> None:
        by_cell = MARKS.removeprefix(BY_VERTICES) if self.ceilings.is_convex else MARKS
        self.verify(sieve.of_vertices, CHEAP, by_cell)

    def score_cost(self, vertices: int, cells: int, corners: int) -> int:
        return self.ceilings.cost(vertices, cells, corners)

    def require_anywhere(self, lifts: dict[int, Interval], fault: str) -> None:
        raised = {j: own.anywhere(lifts[j]) for j, own in self.outputs.items()}
        self.ceilings.require_below(Cells(raised, [[0]], None), BY_VERTICES, fault)

    def left_open(self, chunk: Chunk, raised: dict[int, Raised], accuracy: float) -> list[int]:
        return self.ceilings.left_open(self._cells(chunk, raised), chunk.mark, accuracy)

    def require_closed(self, chunk: Chunk) -> None:
        """The highest cell comes first, so a false claim is refused at little cost."""
        for cells in filter(None, (range(1), range(1, len(chunk.corners[0])))):
            left = self.narrowed(chunk.part(cells), COSTLY)
            if left and left.widths:
                fault = "a closed cell is not shown to be low enough"
                self.ceilings.require_below(self._cells(left, self.raised(left, -1)), left.mark, fault)
            elif left:
                for point in self.tree.grid.points(left.vertices):
                    self.exactly(point)

    def _cells(self, chunk: Chunk, raised: dict[int, Raised]) -> Cells:
        def loadings(channel: Channel) -> Loadings:
            [j, *others], count = channel.weights, len(chunk.vertices)
            if not others:
                return channel.scaled_loadings(raised[j].ends.whitened, raised[j].ends.whitened_error, count)
            hold(40 * count * len(self.question.outputs))
            return channel.exact_loadings([*map(self.question.spot, self.tree.grid.points(chunk.vertices))])

        return Cells(raised, chunk.corners, loadings)
