"""The steps that carry a Gaussian process from some points to a candidate x. They hold at any size.

Each step is followed by its equations as the papers print them, transcribed from the pages. Symbols are
shortened, and each formula keeps its structure.
"""

import sympy as sp

from certified_gp.pesc.caveats.algebra import Expression
from certified_gp.pesc.caveats.inputs import require, require_covariance, require_shapes
from certified_gp.pesc.caveats.step import Example, Input, PescStep, Place, Values, control, misprint

points, shared, observed = sp.symbols("points shared observed", integer=True)
kxx, kxs, noise, variance, covariance = sp.symbols("kxx kxs noise variance covariance")
K, W = sp.MatrixSymbol("K", points, points), sp.MatrixSymbol("W", points, points)
k, kstar, m, y, last = (sp.MatrixSymbol(name, points, 1) for name in ("k", "kstar", "m", "y", "last"))

# R keeps the represented points of a vector, and D those at which the constraint was observed.
R, D = sp.MatrixSymbol("R", shared, points), sp.MatrixSymbol("D", observed, points)
K_R, W_R = sp.MatrixSymbol("K_R", shared, shared), sp.MatrixSymbol("W_R", shared, shared)
k_R, m_R = sp.MatrixSymbol("k_R", shared, 1), sp.MatrixSymbol("m_R", shared, 1)
data = sp.MatrixSymbol("y", observed, 1)


def _entry(product: Expression) -> Expression:
    """The number in a 1 × 1 product."""
    return sp.Trace(product)


def _residual_variance(cross: Expression, gram: Expression) -> Expression:
    """Var(f(x) - w'u) at the regression weights w, where `gram` is Cov(u) and `cross` is Cov(u, f(x)).

    For Gaussians this residual is independent of u, so it is also the variance of f(x) given u.
    """
    row, column = cross.T * gram.I, gram.I * cross
    return kxx - 2 * _entry(row * cross) + _entry(row * gram * column)


def _require_prior(values: Values, *, invertible: bool) -> None:
    require_covariance(values["K"], "K", definite=invertible)
    bordered = sp.Matrix.vstack(
        values["K"].row_join(values["k"]), values["k"].T.row_join(sp.Matrix([values["kxx"]]))
    )
    require_covariance(bordered, "the prior of x with the points (K, k and kxx together)")


def _complete_propagation(values: Values) -> Values:
    size = values["K"].rows
    require_shapes(values, K=(size, size), W=(size, size), k=(size, 1), m=(size, 1))
    _require_prior(values, invertible=True)
    require_covariance(values["W"], "W")
    return {
        "m": values.get("m", sp.ImmutableMatrix.zeros(size, 1)),
        "last": sp.ImmutableMatrix.eye(size)[:, -1],
    }


_AT_CANDIDATE = {
    "k": Input("the prior covariance of x with each point", rank=1),
    "kxx": Input("the prior variance at x"),
}
_TWO_POINTS = {"K": [[2, 0.5], [0.5, 1]], "k": [0.75, 0.625], "kxx": 1.5}
_THREE_POINTS = {"K": [[1, 0.25, -0.5], [0.25, 2, 0.75], [-0.5, 0.75, 3]], "k": [0.5, -0.25, 1], "kxx": 2}
_TOTAL_VARIANCE = _residual_variance(k, K) + _entry(k.T * K.I * W * K.I * k)
_TOTAL_COVARIANCE = _entry(k.T * K.I * W * last)

PROPAGATION = PescStep(
    name="propagation",
    definition="Given the represented values, f(x) keeps its prior conditional law. Those values follow "
    "q = N(m, W), so the law of total covariance gives the moments of f(x).",
    inputs={
        "K": Input("the prior covariance of the represented points, x* last", rank=2),
        "W": Input("their covariance under q", rank=2),
        **_AT_CANDIDATE,
        "m": Input("their mean under q (default 0)", rank=1, optional=True),
    },
    complete=_complete_propagation,
    formulas={
        "kstar": K * last,
        "kxs": _entry(k.T * last),
        "mean": _entry(k.T * K.I * m),
        "variance": kxx - _entry(k.T * (K.I - K.I * W * K.I) * k),
        "covariance": kxs - _entry(k.T * (K.I - K.I * W * K.I) * kstar),
        "s": variance + _entry(last.T * W * last) - 2 * covariance,
    },
    truths={
        "mean": _entry((k.T * K.I) * m),
        "variance": _TOTAL_VARIANCE,
        "covariance": _TOTAL_COVARIANCE,
        "s": _TOTAL_VARIANCE - 2 * _TOTAL_COVARIANCE + _entry(last.T * W * last),
    },
    returns=("variance", "covariance"),
    probes=(
        _TWO_POINTS | {"W": [[1, 0.125], [0.125, 0.5]], "m": [1, -0.5]},
        _THREE_POINTS | {"W": [[0.5, 0, 0.25], [0, 1, 0.125], [0.25, 0.125, 2]], "m": [0.5, 2, -1]},
    ),
)

_BRACES = K.I + K.I * W * K.I
_ONE_POINT = {"K": 1, "kxx": 1}
_S34 = misprint(
    "S34+",
    Place("S", 7, "the display after equation 34"),
    step=PROPAGATION,
    printed={
        "variance": kxx - _entry(k.T * _BRACES * k),
        "covariance": kxs - _entry(k.T * _BRACES * kstar),
    },
    witness=_ONE_POINT | {"k": "4/5", "W": 1},
    fault="The plus inside the braces should be a minus: in the objective's variance, in its covariance "
    "with f(x*), and in each constraint's variance, which has the same form as the objective's.",
    compared=("variance", "covariance", "s"),
    effect={"covariance": -covariance},
    examples=(
        Example("a printed variance that looks plausible", _ONE_POINT | {"k": "1/2", "W": "1/2"}),
        Example("x = x*", _ONE_POINT | {"k": 1, "W": "1/2"}),
    ),
    accidents=(Example("x is uncorrelated with every point", _ONE_POINT | {"k": 0, "W": "1/2"}),),
)
PRINTED = [_S34, _S34.repeated("J56+", Place("J", 47, "the display after equation 56"))]


def _complete_prediction(values: Values) -> Values:
    size = values["K"].rows
    require_shapes(values, K=(size, size), k=(size, 1), y=(size, 1))
    require(values["noise"] >= 0, "noise must not be negative")
    _require_prior(values, invertible=values["noise"] == 0)
    return {"y": values.get("y", sp.ImmutableMatrix.zeros(size, 1)), "points": sp.Integer(size)}


_NOISY = K + noise * sp.Identity(points)

PREDICTION = PescStep(
    name="prediction",
    definition="The variance is that of a new noisy observation at x, given the noisy data.",
    inputs={
        "K": Input("the noise-free prior covariance of the observed points", rank=2),
        **_AT_CANDIDATE,
        "noise": Input("the noise variance"),
        "y": Input("the observations (default 0)", rank=1, optional=True),
    },
    complete=_complete_prediction,
    formulas={
        "mean": _entry(k.T * _NOISY.I * y),
        "latent": kxx - _entry(k.T * _NOISY.I * k),
        "variance": kxx - _entry(k.T * _NOISY.I * k) + noise,
    },
    truths={
        "mean": _entry((k.T * _NOISY.I) * y),
        "latent": _residual_variance(k, _NOISY),
        "variance": _residual_variance(k, _NOISY) + noise,
    },
    returns=("variance",),
    probes=(_TWO_POINTS | {"noise": 0.5, "y": [1, -2]}, _THREE_POINTS | {"noise": 0.25, "y": [0.5, 1, 3]}),
)

_MEAN = _entry(k.T * _NOISY.I * y)
_LATENT = kxx - _entry(k.T * _NOISY.I * k)
PRINTED += [
    misprint(
        "J10",
        Place("J", 14, "equation 10"),
        step=PREDICTION,
        printed={"variance": kxx - _entry(k.T * K.I * k) + noise},
        witness=_ONE_POINT | {"k": 1, "noise": 1},
        fault="K is defined as noise-free, so the noise is missing from the inverse. Equations 28 and 29 "
        "have it.",
        examples=(Example("x observed twice", {"K": [[1, 1], [1, 1]], "k": [1, 1], "kxx": 1, "noise": 1}),),
        accidents=(Example("there is no noise", _ONE_POINT | {"k": "1/2", "noise": 0}),),
    ),
    control("S3+", 2, "the display after equation 3", PREDICTION, latent=_LATENT, mean=_MEAN),
    control("J28", 42, "equation 28", PREDICTION, mean=_MEAN),
    control("J29", 42, "equation 29", PREDICTION, latent=_LATENT),
]


def _complete_decoupled(values: Values) -> Values:
    size, count = values["K"].rows, values["shared"]
    require_shapes(values, K=(size, size), k=(size, 1))
    require(count.is_Integer and 1 <= count <= size, f"shared must be a whole number from 1 to {size}")
    require(len(values["y"]) <= size, f"y has more entries than the {size} points")
    _require_prior(values, invertible=True)
    observations = len(values["y"])
    return {
        "R": sp.ImmutableMatrix.eye(size)[: int(count), :],
        "D": sp.ImmutableMatrix.eye(size)[size - observations :, :],
        "observed": sp.Integer(observations),
    }


_DATA_COVARIANCE = D * K * D.T + noise * sp.Identity(observed)

DECOUPLED = PescStep(
    name="decoupled",
    definition="With all sites at zero, q is the posterior, so the results are the mean and variance of "
    "c_k(x) given all of that constraint's data.",
    inputs={
        "K": Input("the constraint's prior covariance at all points", rank=2),
        **_AT_CANDIDATE,
        "shared": Input("how many of the points, from the first, are the objective's inputs or x*"),
        "y": Input("the constraint's observations, made at the last points", rank=1),
        "noise": Input("the noise variance", positive=True),
    },
    complete=_complete_decoupled,
    formulas={
        "m": K * D.T * _DATA_COVARIANCE.I * data,
        "W": K - K * D.T * _DATA_COVARIANCE.I * D * K,
        "K_R": R * K * R.T,
        "k_R": R * k,
        "m_R": R * m,
        "W_R": R * W * R.T,
        "mean": _entry(k.T * K.I * m),
        "variance": kxx - _entry(k.T * (K.I - K.I * W * K.I) * k),
    },
    truths={
        "mean": _entry((D * k).T * _DATA_COVARIANCE.I * data),
        "variance": _residual_variance(D * k, _DATA_COVARIANCE),
    },
    returns=("mean", "variance"),
    probes=(
        _TWO_POINTS | {"shared": 1, "y": [2], "noise": 0.5},
        _THREE_POINTS | {"shared": 2, "y": [-1, 1.5], "noise": 0.25},
    ),
)

_OWN_DATA = {"K": [[1, 0], [0, 1]], "k": [0, 1], "kxx": 1, "shared": 1, "y": [2], "noise": 1}
PRINTED += [
    misprint(
        "X7",
        Place("J", 47, "the display after equation 56, lines 6 and 7"),
        step=DECOUPLED,
        printed={
            "variance": kxx - _entry(k_R.T * (K_R.I - K_R.I * W_R * K_R.I) * k_R),
            "mean": _entry(k_R.T * K_R.I * m_R),
        },
        witness=_OWN_DATA,
        fault="A constraint is carried to x from the objective's inputs and x* alone (subscript R), which "
        "loses what was observed of it elsewhere. Its own inputs must be represented too. Only decoupled "
        "data are affected. The sign of J56+ is corrected here, to leave this defect alone.",
        accidents=(Example("all of the constraint's inputs are represented", _OWN_DATA | {"shared": 2}),),
    ),
]
