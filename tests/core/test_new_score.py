"""A score of the user's own, in one class, goes through a list, a box, an audit, a log and a page."""

from fractions import Fraction

import numpy as np
import pytest

import certified_gp as cgp
from certified_gp.acquisitions import EI, PI, UCB, Acquisition, Score
from certified_gp.acquisitions.base import KINDS, deviations
from certified_gp.acquisitions.cells import Ceiling
from certified_gp.acquisitions.composite import Composite
from certified_gp.acquisitions.score import SCORES, ApproxMarginal, Channel, finite_range
from certified_gp.numbers.arithmetic.float_rounding import outward


@pytest.fixture
def deviation():
    """The class is made for each test, so that its name reaches no other test's registry."""

    class Deviation(Acquisition):
        type, title = "std", "posterior standard deviation"
        is_convex = True

        def keys(self, moments, side, origin=0):
            return deviations(moments, side)

        def score(self, point):
            return point.deviation

    yield Deviation
    del SCORES["std"], KINDS["std"]


KERNEL, X, Y = cgp.kernels.RBF(0.3), np.array([0.0, 0.35, 1.0]), [7, -2, 1]
DATA = {"X": X, "y": Y, "noise_variance": 0.01}
POOL, BOX = np.linspace(0, 1, 21), cgp.Box(0, 1)


def textbook(points):
    def kernel(first, second):
        return np.exp(-((np.subtract.outer(first, second) / 0.3) ** 2) / 2)

    cross = kernel(X, np.asarray(points, float))
    return np.sqrt(1 - (cross * np.linalg.solve(kernel(X, X) + 0.01 * np.eye(3), cross)).sum(axis=0))


LARGEST = textbook(np.linspace(0, 1, 20_001)).max()


def posterior():
    return cgp.GP(KERNEL, 0.01, mean=3).condition(X, Y)


def test_on_a_list(deviation):
    choice, true = cgp.choose(posterior(), deviation(), POOL), textbook(POOL)
    assert (choice.status, choice.index) == ("complete", true.argmax())
    assert [float(choice.score.low), float(choice.score.high)] == pytest.approx([true.max()] * 2, rel=1e-9)


def test_in_a_search(deviation, tmp_path):
    class Exploring(UCB):
        """A subclass must not be run as its parent, which would pick the highest mean."""

        keys, score = deviation.keys, deviation.score
        rough_keys, score_range, gaps = deviation.rough_keys, deviation.score_range, deviation.gaps

    initial = [{"x": [x], "y": y} for x, y in zip(POOL[[0, 7, 20]], Y, strict=True)]
    for score in (deviation(), Exploring(0)):
        model = {"kernel": KERNEL, "noise_variance": 0.01, "initial": initial, "acquisition": score}
        result = cgp.run(cgp.Problem(candidates=POOL, horizon=4, **model), oracle=lambda index, x: 0)
        assert result.indices[-1] == textbook(POOL).argmax()
        result.save_report(tmp_path / "page.html")
        assert f"The score is the {score.title}" in str(result)
        with pytest.raises(cgp.InputError, match="a score of your own"):
            result.certificate()


def test_on_a_box(deviation):
    found = cgp.maximize(posterior(), deviation(), BOX, 1e-4)
    assert found.status == "complete"
    assert found.value.low - 1e-8 <= LARGEST <= found.value.high <= found.value.low + 1e-4
    assert "posterior standard deviation" in str(found)


def test_in_an_audit_a_log_and_a_page(deviation, tmp_path):
    true, recorder = textbook(POOL), cgp.Recorder(tmp_path / "run.jsonl", acquisition=deviation(), **DATA)
    best = int(true.argmax())
    asked = [(POOL, best), (POOL, 3), (BOX, [POOL[best]]), (BOX, [0.1])]
    for domain, pick in asked:
        recorder.record(KERNEL, domain, chosen=pick)
    direct = [cgp.audit(KERNEL, on, acquisition="std", chosen=pick, **DATA).steps[0] for on, pick in asked]
    report = recorder.audit()
    for steps in (direct, report.steps):
        assert [step.verdict for step in steps] == ["optimal", "miss", "within-tolerance", "miss"]
        assert (steps[1].best, steps[1].rank) == (best, 1 + (true > true[3]).sum())
        assert float(steps[1].least_delta) == pytest.approx(true.max() - true[3], rel=1e-4)
        assert float(steps[3].least_delta) == pytest.approx(LARGEST - textbook([0.1])[0], rel=1e-4)
    report.save_report(tmp_path / "page.html")
    assert "Acquisition: posterior standard deviation" in (tmp_path / "page.html").read_text()
    assert "the best posterior standard deviation" in str(report)


def test_no_certificate_is_written_for_another_score(deviation):
    class Doubled(EI):
        def score(self, point):
            return 2 * super().score(point)

    for score in (deviation(), Doubled()):
        for found in (
            cgp.maximize(posterior(), score, BOX),
            cgp.audit(KERNEL, POOL, acquisition=score, chosen=3, **DATA).steps[0],
        ):
            with pytest.raises(cgp.InputError, match="a score of your own"):
                found.certificate()


def test_without_a_ceiling_or_a_type_it_is_undecided_or_refused(deviation, tmp_path):
    class Unbounded(deviation):
        pass

    best = cgp.maximize(posterior(), deviation(), BOX).x
    reports = [cgp.audit(KERNEL, BOX, acquisition=Unbounded(), chosen=x, **DATA) for x in (best, [0.1])]
    assert [report.verdict for report in reports] == ["undecided", "miss"]
    assert cgp.maximize(posterior(), Unbounded(), BOX).status == "acquisition-inconclusive"
    with pytest.raises(cgp.InputError, match="no type of its own"):
        cgp.Recorder(tmp_path / "run.jsonl").record(KERNEL, POOL, acquisition=Unbounded(), chosen=0, **DATA)


def test_a_subclass_inherits_no_ceiling():
    class Other(PI):
        pass

    assert cgp.maximize(posterior(), PI(), BOX).status == "complete"
    assert cgp.maximize(posterior(), Other(), BOX).status == "acquisition-inconclusive"


def test_a_ceiling_may_be_for_whole_cells(deviation):
    class ByCell(deviation):
        is_convex = True

        def ceiling(self, vertices, mark):
            return Ceiling(vertices[0].largest(super().ceiling(vertices, mark).heights), for_each_cell=True)

    found = cgp.maximize(posterior(), ByCell(), BOX, 1e-4)
    assert found.value.low - 1e-8 <= LARGEST <= found.value.high <= found.value.low + 1e-4


def test_a_parameter_survives_a_log(deviation, tmp_path):
    class Capped(deviation):
        type, parameter_names = "std", ("cap",)

        def __init__(self, cap, minimize=False):
            super().__init__(minimize)
            self.cap = cap

        def keys(self, moments, side, origin=0):
            return np.minimum(deviations(moments, side), float(self.cap))

        def score(self, point):
            return point.deviation.min(float(self.cap))

    recorder = cgp.Recorder(tmp_path / "run.jsonl")
    recorder.record(KERNEL, POOL, acquisition=Capped(cgp.Box(0.25, 1).low[0]), chosen=0, **DATA)
    assert float(recorder.audit().steps[0].least_delta) == pytest.approx(0.25 - textbook([0])[0], rel=1e-4)
    for cap, wanted in ((0.25, "a Fraction"), (np.inf, "a finite number")):
        with pytest.raises(cgp.InputError, match=f"cap: give {wanted}"):
            cgp.audit(KERNEL, POOL, acquisition=Capped(cap), chosen=0, **DATA)


class Means(Score):
    """It has a ceiling and a guess without slopes, and `weights` that mean nothing to the package."""

    title, outputs, ceiling_outputs, weights = "sum of the means", (0, 1), (0, 1), [1, 1]

    def heights(self, marginals, side):
        return outward(marginals[0].moments.mean(side) + marginals[1].moments.mean(side), side)

    def offset(self, origins):
        return origins[0] + origins[1]

    def ceiling(self, vertices, mark):
        return Ceiling(outward(vertices[0].mean(1) + vertices[1].mean(1), 1))

    def approx_heights(self, marginals):
        return marginals[0].shift + marginals[1].shift, {}


def test_a_score_of_two_outputs_with_its_own_ceiling():
    class Unbounded(Means):
        ceiling_outputs = ()

    # Each mean is y·k(x, site), and two such bumps at a distance of 0.4 merge into one.
    both = [cgp.GP(KERNEL, 0).condition([site], [1]) for site in (0.2, 0.6)]
    found, unbounded = (cgp.maximize(both, score, BOX, 1e-4) for score in (Means(), Unbounded()))
    assert (found.status, unbounded.status) == ("complete", "acquisition-inconclusive")
    assert found.value.low <= 2 * np.exp(-2 / 9) + 1e-15 <= found.value.high <= found.value.low + 1e-4
    assert float(unbounded.x[0]) == pytest.approx(0.4, abs=3e-3)


def test_a_score_with_draws_needs_its_own_guess():
    class Drawn(Means):
        channels, approx_heights = (Channel({0: Fraction(1)}, {}, {}),), Score.approx_heights

    with pytest.raises(cgp.InputError, match="its own approx_heights"):
        cgp.maximize([posterior(), posterior()], Drawn(), BOX)


def test_a_key_need_not_be_the_height():
    """The key of this score is s itself, and its height is log s."""

    class Keyed(Acquisition):
        title, is_nonnegative = "deviation", True

        def keys(self, moments, side, origin=0):
            return deviations(moments, side)

        def score_range(self, low, high, origin=0):
            return finite_range(low, high)

        def log_range(self, low, high):
            return finite_range(np.log(low) - 1e-15, np.log(high) + 1e-15)

        def score(self, point):
            return point.deviation

    found = cgp.choose(posterior(), Keyed(), POOL).log_score
    assert [float(found.low), float(found.high)] == pytest.approx([np.log(textbook(POOL).max())] * 2)


@pytest.mark.parametrize("order", [1, -1])
def test_two_factors_may_read_one_output(order):
    """Near x = 0.1 the mean falls. The first EI falls with it, faster than the other factor rises."""

    class Product(Score):
        title, is_nonnegative = "product", True
        rules = (EI(2), EI(100, minimize=True))[::order]

        def factors(self):
            return [(0, rule) for rule in self.rules]

        def heights(self, marginals, side):
            return outward(sum(rule.heights(marginals, side) for rule in self.rules), side)

    points = [Fraction(1, 10) + Fraction(step, 10**30) for step in (1, -1, 0)]
    assert cgp.choose(posterior(), Product(), points).index == 1


class Nearness(Acquisition):
    """−|μ − 0.3|, which is not convex. Its ceiling adds the most that μ can change within a cell."""

    title, ceiling_outputs = "nearness", (0,)

    def keys(self, moments, side, origin=0):
        low, high = (moments.mean(end) + float(origin) - 0.3 for end in (-1, 1))
        return np.minimum(high, -low) + 1e-12 if side > 0 else np.minimum(low, -high) - 1e-12

    def ceiling(self, vertices, mark):
        own = vertices[0]
        return Ceiling(self.keys(own.moments, 1, own.origin) + own.norm * own.diameter * 1.01)

    def approx_heights(self, marginals):
        """A poor guess, which leads the local search away from the maximum."""
        return marginals[0].shift, {}


BUMP = cgp.GP(KERNEL, 0).condition([0], [1])  # its mean falls from 1 to 0.004, and so passes 0.3


@pytest.mark.parametrize("weights", [None, [1, 1]])
def test_a_ceiling_is_told_no_false_diameter(weights):
    both = [BUMP, cgp.GP(KERNEL, 0).condition([0], [0])] if weights else BUMP
    found = cgp.maximize(both, Nearness(), BOX, 1e-2, weights=weights, budget=20_000)
    assert found.value.low <= 0 <= found.value.high
    assert weights or found.status == "complete"


def test_a_ceiling_of_nan_bounds_nothing():
    class Unknown(Nearness):
        def ceiling(self, vertices, mark):
            return Ceiling(np.full(len(vertices[0].mean(1)), np.nan))

    found = cgp.maximize(BUMP, Unknown(), BOX, budget=2_000)
    assert found.status == "acquisition-inconclusive"
    assert found.value.high >= 0


def test_a_guess_may_be_made_from_the_slopes_of_another(deviation):
    class Doubled(Score):
        title, inner = "twice the deviation", deviation()

        def heights(self, marginals, side):
            return 2 * self.inner.heights(marginals, side)

        def approx_heights(self, marginals):
            heights, slopes = self.inner.approx_heights({0: self.passed_on(marginals[0])})
            return 2 * heights, {0: (2 * slopes[0][0], 2 * slopes[0][1])}

    for passed_on in (lambda own: own, lambda own: ApproxMarginal(*own[:3], None, None)):
        Doubled.passed_on = staticmethod(passed_on)
        assert float(cgp.maximize(posterior(), Doubled(), BOX).value.low) == pytest.approx(2 * LARGEST)


def test_a_best_score_may_be_too_large_for_doubles():
    class Huge(Score):
        title, has_balls = "10⁴⁰⁰ times the deviation", True

        def heights(self, marginals, side):
            return np.full(len(marginals[0].moments.mean(side)), side * np.inf)

        def ball(self, points):
            return points[0].deviation * 10**400

    choice = cgp.choose(posterior(), Huge(), POOL)
    assert (choice.status, choice.index, choice.score) == ("complete", textbook(POOL).argmax(), None)


def test_a_title_and_heights_are_enough_for_an_audit(tmp_path):
    class Plain(Score):
        title = "deviation"

        def heights(self, marginals, side):
            return deviations(marginals[0].moments, side)

    listed, boxed = (
        cgp.audit(KERNEL, on, acquisition=Plain(), chosen=pick, **DATA)
        for on, pick in ((POOL, 3), (BOX, [0.1]))
    )
    assert (listed.verdict, listed.steps[0].best, boxed.verdict) == ("miss", textbook(POOL).argmax(), "miss")
    listed.save_report(tmp_path / "page.html")
    with pytest.raises(cgp.InputError, match="no type of its own"):
        cgp.Recorder(tmp_path / "run.jsonl").record(KERNEL, POOL, acquisition=Plain(), chosen=0, **DATA)


def test_an_argument_never_falls_back_to_its_default(deviation, tmp_path):
    """With its default, this score would pick the largest deviation, and not the least."""

    class Signed(deviation):
        type = "std"

        def __init__(self, factor=1, minimize=False):
            super().__init__(minimize)
            self.factor = factor

        def keys(self, moments, side, origin=0):
            return self.factor * deviations(moments, side * self.factor)

        def score(self, point):
            return self.factor * point.deviation

    initial = [{"x": [x], "y": y} for x, y in zip(POOL[[0, 7, 20]], Y, strict=True)]
    model = {"kernel": KERNEL, "noise_variance": 0.01, "initial": initial, "acquisition": Signed(-1)}
    result = cgp.run(cgp.Problem(candidates=POOL, horizon=4, **model), oracle=lambda index, x: 0)
    assert result.indices[-1] == textbook(POOL).argmin()
    with pytest.raises(cgp.InputError, match="unless factor is among its parameter_names"):
        cgp.audit(KERNEL, POOL, acquisition=Signed(-1), minimize=True, chosen=0, **DATA)
    recorder = cgp.Recorder(tmp_path / "run.jsonl")
    recorder.record(KERNEL, POOL, acquisition=Signed(-1), chosen=result.indices[-1], **DATA)
    report = recorder.audit()
    assert report.verdict == "undecided"
    assert "parameter_names" in str(report)


def test_a_composite_may_give_its_own_keywords():
    class Scaled(Composite):
        field = "scaled"

        def __init__(self, inner, factor=1):
            super().__init__(inner)
            self.factor = factor

        def keywords(self):
            return {"factor": self.factor}

    assert Scaled(EI(0), 3).replace(best=1).fields() == EI(1).fields() | {"scaled": {"factor": 3}}
    del Scaled.keywords
    with pytest.raises(cgp.InputError, match="unless factor is among its keywords"):
        Scaled(EI(0), 3).replace(best=1)
