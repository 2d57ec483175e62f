"""The tree's vertices and the bounds at them, against plain formulas in many digits."""

import math
import random
from fractions import Fraction
from itertools import product

import pytest
from forge import budget, inverse_cholesky
from literal import as_fraction, mp, real
from test_checker_box import forged

import certified_gp as cgp
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.checker import check, limits
from certified_gp.checker.arithmetic.doubles import rounded
from certified_gp.checker.arithmetic.intervals import Interval
from certified_gp.checker.boxes import proof
from certified_gp.checker.boxes import tree as box_tree
from certified_gp.checker.boxes.axes import Box
from certified_gp.checker.boxes.maximum import MaximumProof
from certified_gp.checker.boxes.outputs import BoxOutput
from certified_gp.checker.boxes.tree import Layer, Tree
from certified_gp.checker.boxes.trends import Trend
from certified_gp.checker.fast import forms, vertex_screen, vertices
from certified_gp.checker.fast.moments import Unsuitable
from certified_gp.checker.fast.sieve import FastSieve
from certified_gp.checker.limits import Beyond, Rejected
from certified_gp.checker.model.bounds import Bounds
from certified_gp.checker.model.factors import read_factor
from certified_gp.checker.model.kernels import read_kernel
from certified_gp.checker.model.outputs import Output
from certified_gp.checker.model.posterior import History, Observation, condition
from certified_gp.checker.reading import rational
from certified_gp.checker.sieve import Sieve

slow = pytest.mark.slow
SQUARE = {"low": ["0", "0"], "high": ["1", "1"]}
MAPS = {1: (Fraction(-3), Fraction(2))}
PROFILES = {
    "rbf": lambda q: mp.exp(-q / 2),
    "matern": lambda q: (1 + mp.sqrt(5 * q) + 5 * q / 3) * mp.exp(-mp.sqrt(5 * q)),
    "rational_quadratic": lambda q: 1 / (1 + q / 2),
}


def even_tree(splits, mark="v"):
    layers = [Layer("s" * 2**n, column, "") for n, column in enumerate(splits)]
    return Tree(Box(SQUARE), {0, 1}, [*layers, Layer(mark * 2 ** len(splits), None, "")])


def on_square(kernel, x, y, noises, added, factor):
    """With the prior mean 1. The rows of x that have no y are anchors."""
    t, one, zero = len(y), Fraction(1), Fraction(0)
    output = Output(kernel, x[:t], y, noises[:t], [one] * (t + 1), [added], [zero, zero])
    output.validate("B1")
    anchors = [Observation(output.place(a), one, jitter) for a, jitter in zip(x[t:], noises[t:], strict=True)]
    joint = condition(History(output.pool, output.observations + anchors), [factor]) if anchors else None
    return BoxOutput(output, condition(output.history, [factor] * bool(t)), Box(SQUARE), None, MAPS, joint)


class Model:
    """Variance 3 and mean 1. The kernel reads the second column through MAPS."""

    def __init__(self, kind, length, noise, sites=5, anchors=2, added=0, sign=1, bits=192):
        rng, self.kind, self.length = random.Random(sites), kind, real(Fraction(length))
        self.x = [
            [Fraction(rng.randrange(999), 999), Fraction(rng.randrange(-999, 1999), 999)]
            for _ in range(sites + anchors)
        ]
        self.t, self.y = sites, [Fraction(rng.randrange(60), 10) for _ in range(sites)]
        noises = [Fraction(noise)] * sites + [Fraction(1, 1000)] * anchors
        matrix = [
            [as_fraction(self.kernel(a, b)) + noises[i] * (i == j) for j, b in enumerate(self.x)]
            for i, a in enumerate(self.x)
        ]
        self.whiten = mp.cholesky(mp.matrix([[*map(real, row)] for row in matrix])) ** -1
        rows = inverse_cholesky(matrix, bits)
        rows[0] = [rows[0][0] if sign > 0 else "-" + rows[0][0]]
        kernel = read_kernel({"type": kind, "lengthscale": length, "variance": "3"}, 2, rational)
        factor = read_factor({"merged": sites, "precision": 192, "rows": rows}, "")
        self.output = on_square(kernel, self.x, self.y, noises, Fraction(added), factor)

    def kernel(self, a, b):
        return 3 * PROFILES[self.kind](
            sum(real(u - v) ** 2 for u, v in zip(a, b, strict=True)) / self.length**2
        )

    def truth(self, point):
        z = self.whiten * mp.matrix([self.kernel(x, [point[0], 2 - 3 * point[1]]) for x in self.x])
        g = self.whiten * mp.matrix([real(y - 1) for y in self.y] + [0] * (len(self.x) - self.t))
        variance = 3 + real(self.output.data.added[0]) - sum(z[i] ** 2 for i in range(self.t))
        return sum(z[i] * g[i] for i in range(self.t)), variance, [*z][self.t :]


@pytest.mark.parametrize(
    ("options", "widths"),
    [
        (("rbf", "2", "1e-3"), [1e-3, 1e-11, 1e-13]),
        pytest.param(("matern", "0.7", "0", 5, 2, "1/3"), [1e-4, 1e-11, 1e-13], marks=slow),
        pytest.param(("rbf", "0.1", "1e-6", 9, 0), [1e-4, 1e-11, 1e-13], marks=slow),
        pytest.param(("rational_quadratic", "0.1", "1", 5, 0), [0.5, 1e-11, 1e-13], marks=slow),
        (("rbf", "1", "1", 0, 2), [1e-11, 1e-13]),
        (("rbf", "300", "0"), [1e-3, 1e-9]),
    ],
)
def test_every_stage_holds_the_truth_and_is_narrow(options, widths):
    with budget():
        model, tree = Model(*options), even_tree([0, 1, 0, 1])
        (group,) = tree.groups()
        stages = FastSieve().of_vertices(model.output, tree.grid, 10**7)[1]
        truths = [*map(model.truth, tree.grid.points(group.vertices))]
        for stage, width in zip(stages, widths, strict=True):
            found = stage(group.vertices)
            assert found.whitened_error < width
            for n, (mean, variance, loadings) in enumerate(truths):
                assert found.mean_low[n] <= mean <= found.mean_high[n] < found.mean_low[n] + 10 * width
                assert found.variance_low[n] <= variance <= found.variance_high[n]
                assert found.variance_high[n] - found.variance_low[n] < 10 * width
                gaps = [column[n] - z for column, z in zip(found.whitened, loadings, strict=True)]
                assert mp.sqrt(sum(gap**2 for gap in gaps)) <= found.whitened_error


def test_the_table_is_not_used_outside_its_proved_ranges(monkeypatch):
    with budget():
        model = Model("rbf", "1", "1e-3")
        (view, _), three = model.output.joint.finest(), Fraction(3)
        assert view.factor.definite(7)
        for refused in (
            lambda: forms.Form.of([], Interval(1, 1, 500, 64), 1),
            lambda: forms.Forms(view, 5, three, 2**24),
            lambda: forms.LastRows(view, 7, 2, three, 2**27),
            lambda: monkeypatch.setattr(forms, "MOST_ROWS", 4) or forms.Forms(view, 5, three, 1),
        ):
            with pytest.raises(Unsuitable):
                refused()
    assert [rounded(Fraction(10**400), side) for side in (-1, 1)] == [-math.inf, math.inf]


@slow
@pytest.mark.parametrize(("best", "high", "rule"), [("1.1", "0", "B4"), ("1e130", "1", "B5")])
def test_a_ceiling_for_which_no_knot_is_found(best, high, rule):
    changes = {"problem.acquisition.best": best, "result.value": ["0", high], "result.log_value": None}
    assert check(forged("ei", changes)).refuted[0].rule == rule


def test_a_coarse_factor_gives_loadings_with_their_error():
    with budget():
        model, tree = Model("rbf", "1", "1", bits=20), even_tree([0])
        codes = tree.groups()[0].vertices
        found = FastSieve().of_vertices(model.output, tree.grid, 10**7)[1][0](codes)
        gaps = [
            abs(z - model.truth(x)[2][0])
            for z, x in zip(found.whitened[0], tree.grid.points(codes), strict=True)
        ]
    assert 1e-9 < max(gaps) < found.whitened_error < 0.1


def test_loadings_need_a_rounded_factor_with_a_positive_diagonal():
    with budget():
        tree = even_tree([])
        kernel, one = read_kernel({"type": "constant"}, 2, rational), Fraction(1)
        exact = read_factor({"merged": 0, "precision": None, "rows": [["0x1"]]}, "")
        for output in (
            Model("rbf", "1", "1", sign=-1).output,
            on_square(kernel, [[one, one]], [], [one], one, exact),
        ):
            with pytest.raises(Beyond, match="anchors"):
                Sieve().of_vertices(output, tree.grid, 4)[1][0](tree.groups()[0].vertices)


def test_a_remainder_is_for_the_widths_that_the_kernel_sees():
    """The box's 1/8 is 3/8 to the kernel, so y = 9/256 in lemma X4."""
    with budget():
        widths, output = {1: Fraction(1, 8)}, Model("rbf", "1", "1").output
        ((remainder, _),) = output.remainders(widths, even_tree([]).grid, [])
    assert remainder.error.approx() == pytest.approx((3 * (9 / 256) ** 2 / (2 * (1 - 9 / 256))) ** 0.5)


@pytest.mark.parametrize("seed", range(6))
def test_groups_and_chunks_have_the_vertices_of_the_closed_cells(seed, monkeypatch):
    monkeypatch.setattr(box_tree, "CHUNK_CORNERS", 20)
    rng, width = random.Random(seed), 3 if seed else 14
    cells, layers, closed = [((Fraction(0), Fraction(1)),) * 3], [], {"v": [], "t": []}
    while cells:
        marks = "".join(rng.choice("ssssvt" if len(layers) < 7 else "vt") for _ in cells)
        for mark, listed in closed.items():
            listed += [{*product(*cell)} for cell, own in zip(cells, marks, strict=True) if own == mark]
        cells, c = [cell for cell, mark in zip(cells, marks, strict=True) if mark == "s"], rng.randrange(3)
        layers.append(Layer(marks, c if cells else None, ""))
        cells = [
            (*cell[:c], tuple(sorted([cell[c][side], sum(cell[c]) / 2])), *cell[c + 1 :])
            for side in (0, 1)
            for cell in cells
        ]
    with budget():
        tree = Tree(Box({"low": ["0"] * width, "high": ["1"] * width}), {0, 1, 2}, layers)
        listed = [tuple(x[:3]) for group in tree.groups("t") for x in tree.grid.points(group.vertices)]
        found = [
            {tuple(x[:3]) for x in tree.grid.points([chunk.vertices[n] for n in places])}
            for chunk in tree.chunks("t")
            for places in zip(*chunk.corners, strict=True)
        ]
    assert sorted(listed) == sorted(set().union(*closed["v"]))
    assert sorted(map(sorted, found)) == sorted(map(sorted, closed["t"]))


def test_remembered_bounds_are_computed_once_until_there_are_too_many():
    asked = []

    def stage(codes):
        asked.append(codes)
        a, b, c, d, z = ([float(code + k) for code in codes] for k in range(5))
        return Bounds(a, b, c, d, [z], max(codes))

    with budget():
        remembered = proof.Remembered(stage, 4)
        found = [
            remembered(codes) for codes in ([20, 10], [10], [5, 10, 5], [1, 2], [10], [10, 7], [10, 7, 8, 9])
        ]
    assert asked == [[20, 10], [5], [1, 2], [10, 7], [10, 7, 8, 9]]
    assert found[2] == ([5, 10, 5], [6, 11, 6], [7, 12, 7], [8, 13, 8], [[9, 14, 9]], 20)


@pytest.mark.parametrize("weight", [Fraction(1, 3), Fraction(10**400)])
def test_a_trend_is_enclosed(weight):
    with budget():
        tree = even_tree([0, 1])
        codes = tree.groups()[0].vertices
        ends = Trend([weight, Fraction(-1, 7)], Fraction(1, 9), tree.grid).bounds(codes)
        for (a, b), low, high in zip(tree.grid.points(codes), *ends, strict=True):
            assert low < weight * a - b / 7 + Fraction(1, 9) < high
            assert high - low < 1e-15 or weight > 1


@slow
@pytest.mark.parametrize(
    ("rule", "chords"),
    [(EI(), True), (UCB(2, minimize=True), True), (PI(xi=-0.2), True), (PI(xi=0.3), True), (EI(), False)],
)
def test_the_fast_path_dismisses_no_vertex_that_the_exact_rules_fail(rule, chords, monkeypatch):
    """The high end is lowered, so that many vertices are just above it and many just below.

    Without chords the first attempt leaves every vertex, and the second gets them in another order.
    """
    monkeypatch.setattr(vertex_screen, "CHORD_BITS", vertex_screen.CHORD_BITS * chords)
    monkeypatch.setattr(proof, "BATCH", 50)
    monkeypatch.setattr(vertices, "TABLE_USES", 0)
    x = [[0.1, 0.2], [0.9, 0.8], [0.3, 0.9], [0.6, 0.4]]
    posterior = cgp.GP(cgp.kernels.RBF(0.8), 0.01).condition(x, [0, 1, 0.5, 0.7])
    certificate = cgp.maximize(
        posterior, rule, cgp.Box([0, 0], 1, inequalities=[([1, 1], 1.5)])
    ).certificate()
    low, high = map(Fraction, certificate["result"]["value"])
    certificate["result"]["value"][1] = str(low + (high - low) / 8)
    asked, failed, original = [], [], MaximumProof.require_closed

    def record(walk, batch):
        for code in batch.vertices:
            asked[-1] += 1
            try:
                original(walk, batch._replace(vertices=[code]))
            except Rejected:
                failed[-1].add(code)

    monkeypatch.setattr(MaximumProof, "require_closed", record)
    for plain in (True, False):
        asked.append(0), failed.append(set())
        check(certificate, plain=plain)
    assert failed[0] == failed[1] != set()
    assert asked[1] < min(2 * len(failed[1]) + 1, asked[0])


def test_a_long_check_is_announced_and_a_hopeless_one_is_refused(monkeypatch, capsys):
    certificate = forged("ei", {})
    assert check(certificate)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(limits, "LONG_WORK", 1)
    assert check(certificate)
    assert "vertices of this box will take about 0 seconds" in capsys.readouterr().err
    monkeypatch.setattr(FastSieve, "of_vertices", lambda *_: (10**11, []))
    report = check(certificate)
    assert report.verdict == "undecided"
    assert "minutes, which is past the checker's budget; --effort" in report.message
