"""The steps that carry a Gaussian process from some points to a candidate x. They hold at any size."""

import sympy as sp

from certified_gp.pesc.caveats.algebra import Expression
from certified_gp.pesc.caveats.inputs import require, require_covariance, require_positive, require_shapes
from certified_gp.pesc.caveats.step import Input, PescStep, Values
from certified_gp.pesc.caveats.symbols import covariance, variance

points, shared, observed = sp.symbols("points shared observed", integer=True)
kxx, kxs, noise, latent = sp.symbols("kxx kxs noise latent")
K, W = sp.MatrixSymbol("K", points, points), sp.MatrixSymbol("W", points, points)
k, kstar, m, y, last = (sp.MatrixSymbol(name, points, 1) for name in ("k", "kstar", "m", "y", "last"))

# R keeps the represented points of a vector, and D those at which the constraint was observed.
R, D = sp.MatrixSymbol("R", shared, points), sp.MatrixSymbol("D", observed, points)
K_R, W_R = sp.MatrixSymbol("K_R", shared, shared), sp.MatrixSymbol("W_R", shared, shared)
k_R, m_R = sp.MatrixSymbol("k_R", shared, 1), sp.MatrixSymbol("m_R", shared, 1)
data = sp.MatrixSymbol("y", observed, 1)


def entry(product: Expression) -> Expression:
    """The number in a 1 × 1 product."""
    return sp.Trace(product)


def _residual_variance(cross: Expression, gram: Expression) -> Expression:
    """Var(f(x) - w'u) at the regression weights w, where `gram` is Cov(u) and `cross` is Cov(u, f(x)).

    For Gaussians this residual is independent of u, so it is also the variance of f(x) given u.
    """
    row, column = cross.T * gram.I, gram.I * cross
    return kxx - 2 * entry(row * cross) + entry(row * gram * column)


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
    return {"m": values.get("m", sp.ImmutableMatrix.zeros(size, 1)), "last": _identity(size)[:, -1]}


def _identity(size: int) -> Expression:
    return sp.ImmutableMatrix.eye(size)


_AT_CANDIDATE = {
    "k": Input("the prior covariance of x with each point", rank=1),
    "kxx": Input("the prior variance at x"),
}
_TWO_POINTS = {"K": [[2, 0.5], [0.5, 1]], "k": [0.75, 0.625], "kxx": 1.5}
_THREE_POINTS = {"K": [[1, 0.25, -0.5], [0.25, 2, 0.75], [-0.5, 0.75, 3]], "k": [0.5, -0.25, 1], "kxx": 2}
_TOTAL_VARIANCE = _residual_variance(k, K) + entry(k.T * K.I * W * K.I * k)
_TOTAL_COVARIANCE = entry(k.T * K.I * W * last)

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
        "kxs": entry(k.T * last),
        "mean": entry(k.T * K.I * m),
        "variance": kxx - entry(k.T * (K.I - K.I * W * K.I) * k),
        "covariance": kxs - entry(k.T * (K.I - K.I * W * K.I) * kstar),
        "s": variance + entry(last.T * W * last) - 2 * covariance,
    },
    truths={
        "mean": entry((k.T * K.I) * m),
        "variance": _TOTAL_VARIANCE,
        "covariance": _TOTAL_COVARIANCE,
        "s": _TOTAL_VARIANCE - 2 * _TOTAL_COVARIANCE + entry(last.T * W * last),
    },
    returns=("variance", "covariance"),
    probes=(
        _TWO_POINTS | {"W": [[1, 0.125], [0.125, 0.5]], "m": [1, -0.5]},
        _THREE_POINTS | {"W": [[0.5, 0, 0.25], [0, 1, 0.125], [0.25, 0.125, 2]], "m": [0.5, 2, -1]},
    ),
)


def _complete_prediction(values: Values) -> Values:
    size = values["K"].rows
    require_shapes(values, K=(size, size), k=(size, 1), y=(size, 1))
    require(values["noise"] >= 0, "noise must not be negative")
    _require_prior(values, invertible=values["noise"] == 0)
    return {"y": values.get("y", sp.ImmutableMatrix.zeros(size, 1)), "points": sp.Integer(size)}


NOISY = K + noise * sp.Identity(points)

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
        "mean": entry(k.T * NOISY.I * y),
        "latent": kxx - entry(k.T * NOISY.I * k),
        "variance": kxx - entry(k.T * NOISY.I * k) + noise,
    },
    truths={
        "mean": entry((k.T * NOISY.I) * y),
        "latent": _residual_variance(k, NOISY),
        "variance": _residual_variance(k, NOISY) + noise,
    },
    returns=("variance",),
    probes=(_TWO_POINTS | {"noise": 0.5, "y": [1, -2]}, _THREE_POINTS | {"noise": 0.25, "y": [0.5, 1, 3]}),
)


def _complete_decoupled(values: Values) -> Values:
    size, count = values["K"].rows, values["shared"]
    require_shapes(values, K=(size, size), k=(size, 1))
    require(count.is_Integer and 1 <= count <= size, f"shared must be a whole number from 1 to {size}")
    require(len(values["y"]) <= size, f"y has more entries than the {size} points")
    require_positive(values, "noise")
    _require_prior(values, invertible=True)
    observations = len(values["y"])
    return {
        "R": _identity(size)[: int(count), :],
        "D": _identity(size)[size - observations :, :],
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
        "noise": Input("the noise variance"),
    },
    complete=_complete_decoupled,
    formulas={
        "m": K * D.T * _DATA_COVARIANCE.I * data,
        "W": K - K * D.T * _DATA_COVARIANCE.I * D * K,
        "K_R": R * K * R.T,
        "k_R": R * k,
        "m_R": R * m,
        "W_R": R * W * R.T,
        "mean": entry(k.T * K.I * m),
        "variance": kxx - entry(k.T * (K.I - K.I * W * K.I) * k),
    },
    truths={
        "mean": entry((D * k).T * _DATA_COVARIANCE.I * data),
        "variance": _residual_variance(D * k, _DATA_COVARIANCE),
    },
    returns=("mean", "variance"),
    probes=(
        _TWO_POINTS | {"shared": 1, "y": [2], "noise": 0.5},
        _THREE_POINTS | {"shared": 2, "y": [-1, 1.5], "noise": 0.25},
    ),
)
