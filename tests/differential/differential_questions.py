"""Small, degenerate questions, drawn at random. They are plain data, and nothing here uses the package.

A number is a Fraction or, where a double equals it, sometimes a float, so that −0.0 can occur.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, product

from differential_scores import SCORES, Score

MOST_POINTS = 12


@dataclass(frozen=True)
class Column:
    """One variable: `integer`, `steps`, `values`, `one-hot` or `continuous`.

    Each of its `rows` holds the coordinates of one value. A continuous variable has a sample, with both ends.
    """

    kind: str
    rows: tuple

    @property
    def width(self):
        return len(self.rows[0])

    @property
    def low(self):
        return tuple(map(min, zip(*self.rows, strict=True)))

    @property
    def high(self):
        return tuple(map(max, zip(*self.rows, strict=True)))

    @property
    def spacing(self):
        return self.rows[1][0] - self.rows[0][0] if self.width == 1 and len(self.rows) > 1 else Fraction(1)

    def allows(self, values):
        return self.low <= values <= self.high if self.kind == "continuous" else values in self.rows


@dataclass(frozen=True)
class Domain:
    """Each of the `constraints` is (a, b, is_equality), for a · x ≤ b or a · x = b."""

    columns: tuple
    constraints: tuple = ()
    excluded: tuple = ()

    @property
    def is_finite(self):
        return all(column.kind != "continuous" for column in self.columns)

    def placed(self):
        """Each variable, with the position of its first coordinate."""
        start = 0
        for column in self.columns:
            yield start, column
            start += column.width

    def allows(self, point):
        exact = tuple(map(Fraction, point))
        return (
            all(column.allows(exact[start : start + column.width]) for start, column in self.placed())
            and all(dot(a, exact) == b if equal else dot(a, exact) <= b for a, b, equal in self.constraints)
            and exact not in self.excluded
        )

    def points(self):
        grid = (tuple(chain(*rows)) for rows in product(*(column.rows for column in self.columns)))
        return list(filter(self.allows, grid))


@dataclass(frozen=True)
class Model:
    """`kernel` is written as in a problem file."""

    kernel: dict
    noise: object
    mean: object
    x: tuple
    y: tuple
    slopes: tuple | None = None

    def prior_mean(self, point):
        return Fraction(self.mean) + (dot(self.slopes, point) if self.slopes else 0)


@dataclass(frozen=True)
class Limit:
    """The function that `model` describes must lie from `low` to `high`."""

    model: Model
    low: object
    high: object


@dataclass(frozen=True)
class Question:
    """`points` are those of the domain, in any order. In a pool the pick is `points[pick]`.

    On a box the pick is `stray` if there is one, which may lie just outside the domain. The tolerance is
    `tolerance` or, if there is a `share`, that share of the pick's true shortfall. With a `partner`, the
    objective is the sum of the model and the partner, times their `weights`.
    """

    domain: Domain
    points: tuple
    model: Model
    limits: tuple
    score: Score
    pick: int
    stray: tuple | None
    tolerance: object
    share: Fraction | None
    partner: Model | None = None
    weights: tuple | None = None


def dot(first, second):
    return sum(Fraction(a) * Fraction(b) for a, b in zip(first, second, strict=True))


def _any(random, texts):
    return Fraction(random.choice(texts.split()))


def _spelled(random, value):
    if float(value) != value or random.random() < 0.3:
        return value
    return float(value) or random.choice([0.0, -0.0])


def _column(random):
    kind = random.choice(["integer", "integer", "steps", "values", "one-hot", "one-hot", "continuous"])
    count = random.choice([2, 3, 3, 4, 5, 6])
    if kind == "one-hot":
        cold, hot = random.choice([(0, 1), (0, 1), (0, 1), (-1, 1), (1, 3)])
        rows = [[Fraction(hot if i == j else cold) for j in range(count)] for i in range(count)]
        return Column(kind, tuple(map(tuple, rows)))
    start = _any(random, "0 0 0 0 -1 -2 1e6 -1e9 1e12 1e15")
    spacing = Fraction(1) if kind == "integer" else _any(random, "1/2 1/2 1 0.1 0.05 1/3 3")
    steps = sorted(random.sample(range(7), count - 1)) if kind == "values" else range(count)
    return Column(kind, tuple((start + step * spacing,) for step in steps))


def _domain(random):
    columns = [_column(random)]
    while random.random() < 0.5 and len(columns) < 3:
        more = [*columns, _column(random)]
        columns = more if math.prod(len(column.rows) for column in more) <= MOST_POINTS else columns
    return Domain(tuple(columns))


def _leaf(random, domain):
    kind = random.choice(["rbf", "rbf", "matern", "rational_quadratic", "polynomial", "polynomial", "other"])
    kind = random.choice(["constant", "periodic"]) if kind == "other" else kind
    kernel = {"type": kind, "variance": _any(random, "1 1 1 4 0.3 1e-6 1e6")}
    spacings = [column.spacing for column in domain.columns for _ in range(column.width)]
    if len(spacings) > 1 and random.random() < 0.15:
        kernel["dims"] = [random.randrange(len(spacings))]
        spacings = [spacings[kernel["dims"][0]]]
    if kind == "polynomial":
        return kernel | {"degree": random.randint(1, 4), "offset": _any(random, "0 0 1")}
    if kind == "constant":
        return kernel
    reach = _any(random, "1 1 2 2 1/2 0.7 30 0.1 0.002")
    if kind == "periodic":
        return kernel | {"lengthscale": reach, "period": [spacing * 2 for spacing in spacings]}
    shapes = {"matern": {"nu": _any(random, "1/2 3/2 5/2")}, "rational_quadratic": {"alpha": 1}}
    return kernel | {"lengthscale": [reach * spacing for spacing in spacings], **shapes.get(kind, {})}


def _kernel(random, domain):
    if random.random() < 0.85:
        return _leaf(random, domain)
    return {"type": random.choice(["sum", "product"]), "kernels": [_leaf(random, domain) for _ in range(2)]}


def _moved(random, domain, point, shares):
    """The point, with one coordinate moved by one of these shares of its spacing."""
    start, column = random.choice(list(domain.placed()))
    moved = list(map(Fraction, point))
    moved[start] += random.choice([-1, 1]) * _any(random, shares) * column.spacing
    return tuple(moved)


def _sites(random, domain, points):
    count = random.choice([0, 1, 1, 2, 2, 2, 3, 3, 4])
    sites = random.sample(points, min(count, len(points)))
    if sites and random.random() < 0.1:
        sites.append(sites[0])
    return tuple(
        _moved(random, domain, site, "1e-9 0.002 0.008 1/2 10") if random.random() < 0.2 else site
        for site in sites
    )


def _model(random, domain, sites):
    offset, scale = _any(random, "0 0 0 0 0 1e9"), _any(random, "1 1 1 1 1 1e-6 1e3")
    mean, *y = (
        _spelled(random, offset + scale * _any(random, choices))
        for choices in ["0 0 0 1 -0.3", *["0 0 1 1 -1 2 0.1 8"] * len(sites)]
    )
    noise = _spelled(random, _any(random, "0 0 0 0 1e-20 1e-6 0.01 1"))
    return Model(_kernel(random, domain), noise, mean, sites, tuple(y))


def _level(random, model):
    """A value at an observation, just beside one, or far from them all."""
    shift = random.choice([-1, 1]) * _any(random, "0 0 0 1e-17 1e-9 0.01 0.01 1 50")
    return _spelled(random, Fraction(random.choice([*model.y, *model.y, model.mean])) + shift)


def _limit(random, domain, sites):
    model = _model(random, domain, sites)
    low, high = sorted(_level(random, model) for _ in range(2))
    return Limit(model, *random.choice([(low, None), (None, high), *[(low, high)] * (low < high)]))


def _stray(random, domain, point, sites):
    """A pick as a program in floats would give it: rounded, and perhaps a little off or at an observation."""
    beside = [site for site in sites if not domain.allows(site)]
    if beside and random.random() < 0.5:
        point = random.choice(beside)
    elif random.random() < 0.7:
        point = _moved(random, domain, point, "3e-16 1e-9 0.002 0.008")
    return tuple(map(float, point))


def draw(random):
    domain = _domain(random)
    points = [tuple(_spelled(random, value) for value in point) for point in domain.points()]
    if random.random() < 0.5:
        random.shuffle(points)
    model = _model(random, domain, _sites(random, domain, points))
    score = random.choice(SCORES).draw(random, lambda: _level(random, model))
    constrained = score.takes_limits and random.random() < 0.25
    limits = tuple(_limit(random, domain, model.x) for _ in range(constrained * random.choice([1, 1, 2])))
    pick = random.randrange(len(points))
    tolerance = random.choice([None, None, Fraction(0), Fraction(1, 1000), Fraction(1)])
    share = random.choice([None, None, Fraction(9, 10), Fraction(11, 10)])
    stray = _stray(random, domain, points[pick], model.x) if random.random() < 0.25 else None
    question = Question(domain, tuple(points), model, limits, score, pick, stray, tolerance, share)
    for change, chance in ((_restricted, 0.3), (_sloped, 0.12), (_weighted, 0.12)):
        question = change(random, question) if random.random() < chance else question
    return question


def _restricted(random, question):
    """The constraints pass by the pick. No equality reads a continuous column, which doubles rarely meet."""
    pick, constraints, columns = question.points[question.pick], [], question.domain.columns
    for _ in range(random.choice([0, 1, 1, 2])):
        is_equality = random.random() < 0.3
        a = tuple(
            _any(random, "0 1 1 -1 2 0.1") / column.spacing * (not is_equality or column.kind != "continuous")
            for column in columns
            for _ in range(column.width)
        )
        constraints.append(
            (a, dot(a, pick) + _any(random, "0 0 1e-17 0.5 1") * (not is_equality), is_equality)
        )
    others = [tuple(map(Fraction, point)) for point in question.points if point != pick]
    excluded = random.sample(others, min(random.choice([0, 0, 1, 3]), len(others)))
    domain = Domain(columns, tuple(constraints), tuple(excluded))
    points = tuple(filter(domain.allows, question.points))
    return replace(question, domain=domain, points=points, pick=points.index(pick))


def _with_best(random, question):
    """With slopes or weights, the value to improve on has to be given."""
    if getattr(question.score, "best", 0) is not None:
        return question
    return replace(question, score=replace(question.score, best=_level(random, question.model)))


def _sloped(random, question):
    spacings = [column.spacing for column in question.domain.columns for _ in range(column.width)]
    slopes = tuple(_any(random, "0 1 -1 0.1 1e-6") / spacing for spacing in spacings)
    mean = Fraction(question.model.mean) - dot(slopes, question.points[0])
    question = _with_best(random, question)
    return replace(question, model=replace(question.model, mean=mean, slopes=slopes))


def _weighted(random, question):
    partner = _model(random, question.domain, _sites(random, question.domain, question.points))
    weights = _any(random, "1 1 -1 0.3 0"), _any(random, "1 -1 -2 0.1")
    return replace(_with_best(random, question), partner=partner, weights=weights)
