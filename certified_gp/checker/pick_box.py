"""Rule R5 on a box: no allowed point of any cell of the tree is above a height (proofs/judgements.md)."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import chain, repeat
from operator import mul, neg, sub
from typing import Any

from . import box_outputs
from .box_bounds import Remembered, Stage
from .box_cells import Box, by_column, rounded
from .box_features import BITS
from .box_grid import Codes
from .box_problem import read_layers
from .box_tree import Chunk, Tree
from .box_trend import Trend
from .formal import ONE, ZERO, exact_sum
from .intervals import Interval
from .limits import Beyond, Malformed, announce, foresee, hold, require
from .pick_arithmetic import ACCURACIES, above, up
from .pick_ceilings import Ceilings
from .pick_cells import Between, Cells, Loadings, Raised, exact_loadings, scaled_loadings, ups
from .pick_model import Channel, Point
from .pick_problem import Question
from .reading import fields, index, rational, table
from .sieve import Sieve

MARKS = "vptd"
BATCH = 2**12  # vertices that are each a cell


class Layers:
    """The evidence. `depths` has T of lemma X10 for the outputs that use it."""

    def __init__(self, value: Any, box: Box, outputs: int) -> None:
        self.box, width = box, box.width
        fields(value, "evidence", "reach depth layers", "multipliers")
        self.reach = {
            c: abs(rational(x, "reach")) for c, x in by_column(value["reach"], "reach", width).items()
        }
        self.depths = {
            j: index(depth, "depth") for j, depth in by_column(value["depth"], "depth", outputs).items()
        }
        if not all(1 <= depth <= 10**4 for depth in self.depths.values()):
            raise Malformed("a depth must be between 1 and 10,000")
        self.layers = read_layers(value["layers"], MARKS)
        self.multipliers = table(value.get("multipliers", []), "multipliers", rational)


class OnBox:
    """One output as the lemmas of proofs/boxes.md see it: less its slopes, and with its anchors."""

    def __init__(self, question: Question, j: int, ceilings: Ceilings, box: Box, depth: int | None) -> None:
        own, reads, channel = question.outputs[j], question.reads[j], ceilings.channel_of(j)
        maps = {c: part.line for part in reads for c in part.columns if part.line}
        columns = [*chain(*(part.columns for part in reads))]
        if reads and not (all(part.line for part in reads) and columns == [*range(box.width)]):
            raise Beyond("the checker bounds an output over a box only if it reads each column along a line")
        require(not (depth and channel and channel.anchors), "R5", "lemma X10 does not cover anchors")
        self.channel = channel if channel and len(channel.weights) == 1 else None
        factors = (
            [self.channel.hint._replace(merged=len(own.y))] if self.channel else ceilings.model.factors[j]
        )
        anchors = (
            [(own.pool.points[row.site], row.noise) for row in self.channel.anchor_rows()]
            if self.channel
            else []
        )
        y = [value - exact_sum(map(mul, own.slopes, x)) for value, x in zip(own.y, own.x, strict=True)]
        data = box_outputs.Data(
            own.kernel,
            own.x,
            y,
            own.noises,
            own.means[0],
            own.added[0],
            maps,
            [([*map(Fraction, x)], noise) for x, noise in anchors],
        )
        self.output = box_outputs.Output(data, [factor for factor in factors if factor.rows], depth, box)
        self.origin = own.means[0]
        self.total = self.output.variance + own.added[0]
        lines = [maps.get(c, (ONE, ZERO)) for c in range(box.width)]
        self.slopes = [slope * scale for slope, (scale, _) in zip(own.slopes, lines, strict=True)]
        self.start = exact_sum(slope * shift for slope, (_, shift) in zip(own.slopes, lines, strict=True))

    def anywhere(self, lift: Interval, box: Box) -> Raised:
        """Lemma X8: any point whose lift is at most this in size."""
        ends = [(a * low, a * high) for a, low, high in zip(self.slopes, box.low, box.high, strict=True)]
        low, high = (
            [rounded(exact_sum([self.start, *map(end, ends)]), side)] for end, side in ((min, -1), (max, 1))
        )
        return Raised(
            [[-above(lift)], [above(lift)], [0], [rounded(self.total, 1)]],
            self.origin,
            self.total,
            None,
            (low, high),
        )

    def between(self, widths: dict[int, Fraction], tree: Tree, vertices: Codes) -> Between:
        output, errors, stretch = self.output, dict[int, float](), 0.0
        for remainder, codes in output.remainders(widths, tree.grid, vertices):
            stretch, error = map(above, remainder or ())
            errors.update(zip(codes, repeat(error)))
        gaps = {c: abs(output.data.read(c, width) - output.data.read(c, ZERO)) for c, width in widths.items()}
        diameter = (output.features.at_gap({}) - output.features.at_gap(gaps)).times(2).sqrt()
        fit = above(output.fit.sqrt())
        return Between(
            stretch, [*map(errors.__getitem__, vertices)], above(output.norm), up(fit * fit), above(diameter)
        )


def _part(chunk: Chunk, cells: list[int]) -> Chunk:
    corners = [[*map(places.__getitem__, cells)] for places in chunk.corners]
    places = {place: n for n, place in enumerate(set(chain(*corners)))}
    vertices = [*map(chunk.vertices.__getitem__, places)]
    return chunk._replace(vertices=vertices, corners=[[*map(places.__getitem__, own)] for own in corners])


class BoxProof:
    """`exactly` applies the exact rules to one point."""

    def __init__(
        self,
        question: Question,
        evidence: Layers,
        ceilings: Ceilings,
        exactly: Callable[[Point], None],
    ) -> None:
        self.question, self.evidence, self.ceilings, self.exactly = question, evidence, ceilings, exactly
        self.box = box = evidence.box
        self.outputs = {
            j: OnBox(question, j, ceilings, box, evidence.depths.get(j)) for j in question.score.outputs
        }
        read = {
            c
            for own in self.outputs.values()
            for c in range(box.width)
            if own.slopes[c] or c in own.output.features.read
        }
        self.tree = Tree(box, read, evidence.layers, evidence.multipliers)
        self._trends = {
            j: Trend(own.slopes, own.start, self.tree.grid)
            for j, own in self.outputs.items()
            if any(own.slopes) or own.start
        }

    def _require_anywhere(self, lifts: dict[int, Interval], fault: str) -> None:
        cells = Cells({j: own.anywhere(lifts[j], self.box) for j, own in self.outputs.items()}, [[0]], None)
        if self.ceilings.left_open(cells, "v", 0):
            raise self.ceilings.failure(cells, "v", fault)

    def verify(self, sieve: Sieve) -> None:
        tree, outputs, ceilings = self.tree, self.outputs, self.ceilings
        if not self.evidence.layers:
            lifts = {
                j: own.output.norm * Interval.of(own.output.variance, BITS).sqrt()
                for j, own in outputs.items()
            }
            self._require_anywhere(lifts, "lemma X8 does not give so low a bound")
        if tree.far:
            [(j, own), *others] = outputs.items()
            is_far = not (others or own.output.data.maps) and tree.are_far(
                own.output.data.x, self.evidence.reach
            )
            require(is_far, "R5", "a cell is not far from the data")
            weight = own.output.fit.sqrt() * own.output.inverse_size
            for column, length in self.evidence.reach.items():
                lift = weight * own.output.features.at_gap({column: length})
                self._require_anywhere({j: lift}, "the far cells are not shown to be low enough")
        by_cell = "".join(mark for mark in MARKS if not ceilings.is_by_vertices(mark))
        groups = tree.groups(by_cell)
        lone = sum(len(group.vertices) for group in groups)
        cells = sum(layer.marks.count(mark) for layer in self.evidence.layers for mark in by_cell)
        corners = 2 ** sum(len(ruler.intervals) > 1 for ruler in tree.grid.rulers)
        count = lone + cells * min(corners, 4)
        bounds = {j: sieve.of_vertices(own.output, tree.grid, count) for j, own in outputs.items()}
        cost = sum(bounds[j].cost + own.output.remainder_cost() for j, own in outputs.items())
        cost = count * (cost + ceilings.vertex_cost) + cells * ceilings.cell_cost(corners)
        foresee(f"the {lone + cells:,} cells and vertices of this box", cost)
        self._stages = {j: [*map(Remembered, own.stages)] for j, own in bounds.items()}
        batches = (
            Chunk(mark, tilt, widths, some := vertices[start : start + BATCH], [[*range(len(some))]])
            for mark, tilt, widths, vertices in groups
            for start in range(0, len(vertices), BATCH)
        )
        done = 0
        for chunk in chain(batches, tree.chunks(by_cell)):
            announce("Checking the cells", done, lone + cells)
            self._require_closed(chunk)
            done += len(chunk.corners[0])

    def _attempts(self) -> Iterator[tuple[dict[int, Stage], float]]:
        """Bounds on the moments and on the functions, each tighter than the last. The last stage is slow."""
        for stage, accuracy in [
            (0, ACCURACIES[0]),
            *zip(repeat(-2), ACCURACIES[1:]),
            (-1, ACCURACIES[-1]),
            (-1, 0),
        ]:
            yield {j: own[max(stage, -len(own))] for j, own in self._stages.items()}, accuracy

    def _require_closed(self, chunk: Chunk) -> None:
        fault = None
        for stages, accuracy in self._attempts():
            try:
                left, fault = self.ceilings.left_open(self._cells(chunk, stages), chunk.mark, accuracy), None
            except Beyond as beyond:  # bounds that are too wide for doubles may be mended by the next stage
                fault = beyond
                continue
            if not left:
                return
            if len(left) > 1 and accuracy == ACCURACIES[2]:  # a false claim is then refused at little cost
                self._require_closed(_part(chunk, left[:1]))
            chunk = _part(chunk, left)
        if chunk.widths:
            words = "a closed cell is not shown to be low enough"
            raise fault or self.ceilings.failure(self._cells(chunk, stages), chunk.mark, words)
        for point in self.tree.grid.points(chunk.vertices):
            self.exactly(point)

    def _cells(self, chunk: Chunk, stages: dict[int, Stage]) -> Cells:
        tree, vertices, found = self.tree, chunk.vertices, {}
        moments, penalty = {j: stage(vertices) for j, stage in stages.items()}, tree.penalties[chunk.tilt]
        for j, own in self.outputs.items():
            trend = self._trends[j].bounds(vertices) if j in self._trends else None
            if penalty and chunk.widths:  # lemma X13, for the first output alone
                (low, high), least = trend or (repeat(0.0), repeat(0.0)), penalty.bounds(vertices)[0]
                trend = [*map(neg, ups(map(sub, map(neg, least), low)))], ups(map(sub, high, least))
                penalty = None
            between = own.between(chunk.widths, tree, vertices) if chunk.widths else None
            found[j] = Raised(moments[j][:4], own.origin, own.total, between, trend)

        def loadings(channel: Channel) -> Loadings:
            [j, *others] = channel.weights
            if others:
                hold(40 * len(vertices) * len(self.question.outputs))
                return exact_loadings(channel, [*map(self.question.spot, tree.grid.points(vertices))])
            return scaled_loadings(channel, moments[j].whitened, moments[j].whitened_error, len(vertices))

        return Cells(found, chunk.corners, loadings)
