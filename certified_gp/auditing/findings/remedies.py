"""What to do about each finding, in the words of the library that it was found in.

A test follows every text here as printed, and requires the next audit to be healthy.
"""

import numpy as np

from certified_gp.auditing.adapters.agreement import kernel_values
from certified_gp.auditing.findings.finding import Finding
from certified_gp.auditing.snapshot import Library, Surrogate

ANY = ""
_TORCH = ("GPyTorch", "BoTorch", "Ax")
_DROP_CACHE = "Call model.train() and then model.eval(), which drops the cached solution"
_BETTER_POINT = "Measure the better point that the audit found (best_x) instead."
_BETTER_PARAMS = "Measure the better point that the audit found instead."
_START_THERE = "Fit again, starting from the better values, which the step has as better_fit.values."
_STOP = "Stop, since the model expects no more gain"
_RESCALE = "scale the inputs to the unit cube, and start the length scale at 0.3, with bounds of 0.03 and 30."
_MORE_NOISE = "Raise the noise variance to at least {noise:g}, in the units that the model is fitted in"
_SOUND_SOLVER = "Predict with a Cholesky solve in float64, with a noise variance that is not tiny"

REMEDIES: dict[str, dict[str, str]] = {
    "optimiser-miss": {
        ANY: f"{_BETTER_POINT} More restarts of the optimiser make such misses rarer.",
        "BoTorch": f"{_BETTER_POINT} More num_restarts and raw_samples make such misses rarer. In up to "
        "about six columns, certified_gp.integrations.botorch.optimize_acqf searches the whole box.",
        "scikit-optimize": f"{_BETTER_PARAMS} The step's best_params is the list that tell() takes. More "
        "n_points and n_restarts_optimizer make such misses rarer.",
        "bayesian-optimization": f"{_BETTER_PARAMS} Pass the step's best_params to probe().",
        "Optuna": f"{_BETTER_PARAMS} Pass the step's best_params to study.enqueue_trial().",
        "Ax": f"{_BETTER_PARAMS} Pass the step's best_params to client.attach_trial().",
    },
    "deliberate-choice": {
        ANY: "Nothing is broken. If you would rather repeat an experiment, measure the better point instead.",
        "scikit-optimize": "Nothing is broken. If you would rather repeat an experiment, give the Optimizer "
        "avoid_duplicates=False.",
    },
    "not-the-library-maximiser": {
        ANY: "Pick the candidate with the library's best score. If you meant to, check the rule and the "
        "direction that you gave to the audit, and leave out the candidates that could not be picked."
    },
    "rule-unknown": {
        ANY: "Give the point as chosen=, and its rule as acquisition=. An Optimizer of scikit-optimize knows "
        "the rule, so you can also audit that after each ask()."
    },
    "undecided": {
        ANY: "Remove any nearly repeated points from the baseline of a Monte Carlo rule, bring y to about "
        "unit size, and give the model some noise."
    },
    "inaccurate-score": {
        ANY: "The verdict rests on the true score. To mend the library's, follow the finding that names a "
        "cause, or else compute in float64, with a noise variance that is not tiny."
    },
    "score-underflow": {
        ANY: "Rank the points by the logarithm of the score, computed without forming the score itself.",
        "BoTorch": "Use the logarithmic form of the rule, such as LogExpectedImprovement.",
    },
    "likelihood-estimated": {
        ANY: "Compute it by a Cholesky factorisation.",
        **dict.fromkeys(_TORCH, "Compute it inside gpytorch.settings.max_cholesky_size({rows})."),
    },
    "likelihood-inaccurate": {
        ANY: "Compute it by a Cholesky factorisation in float64, with a noise variance that is not tiny."
    },
    "jitter": {ANY: f"{_MORE_NOISE}, so that the library has no need to add any."},
    "iterative-solver": {
        ANY: "Solve by a Cholesky factorisation.",
        **dict.fromkeys(
            _TORCH, f"{_DROP_CACHE}. Then predict inside gpytorch.settings.max_cholesky_size({{rows}})."
        ),
    },
    "explicit-inverse": {
        ANY: f"{_MORE_NOISE}, or predict by triangular solves.",
        "scikit-optimize": f"{_MORE_NOISE}. That is alpha in the regressor, and noise in gp_minimize.",
    },
    "float32": {ANY: "Convert the model, the data and the candidates to float64."},
    "ill-conditioned": {ANY: f"{_MORE_NOISE}."},
    "variance-floor": {
        ANY: "Lower the floor to {lowest:g} or less.",
        "GPyTorch": "Predict inside gpytorch.settings.min_variance(float_value={lowest:g}, "
        "double_value={lowest:g}).",
        # Its analytic rules have a second floor of 1e-12, which no setting changes.
        "BoTorch": "Multiply y by at least {factor:g}, and build the model again.",
    },
    "variance-clipped": {ANY: f"{_MORE_NOISE}. Clipping only hides the error."},
    "negative-variance": {ANY: f"{_SOUND_SOLVER}. Clipping would only hide the error."},
    "non-finite-output": {ANY: f"{_SOUND_SOLVER}, and check that the data and the parameters are finite."},
    "prediction-failed": {
        ANY: f"{_SOUND_SOLVER}, and give the model, its data and the candidates one number type."
    },
    "stale-cache": {
        ANY: "Fit the model again after every change to it.",
        **dict.fromkeys(_TORCH, f"{_DROP_CACHE}."),
    },
    "kernel-not-psd": {
        ANY: "Use a kernel that is positive semidefinite by its form, such as RBF or Matern. ExpSineSquared "
        "is so in one dimension only; in more, multiply one periodic kernel for each column."
    },
    "singular-covariance": {ANY: "Give the model some noise, or remove the repeated points."},
    "collapsed-length-scale": {
        ANY: "Standardise y, scale the inputs to the unit cube, and give the length scale a lower bound such "
        "as {low:.2g}. Start the fit near the square root of the number of columns, {start:.2g}."
    },
    "repeated-pick": {
        ANY: f"{_STOP}, or measure a point that is new. In a pool, leave the observed points out.",
        "Optuna": f"{_STOP}, or pass parameters that have not been tried to study.enqueue_trial().",
    },
    "length-scale-at-bound": {
        ANY: f"Standardise y, {_RESCALE}",
        "scikit-learn": f"Give the regressor normalize_y=True, {_RESCALE}",
    },
    "better-fit": {
        ANY: f"{_START_THERE} Where the library fits by itself, a few random experiments may free its fit.",
        "scikit-learn": f"{_START_THERE} More n_restarts_optimizer make poor fits rarer.",
        "bayesian-optimization": "Call set_gp_params(n_restarts_optimizer=50), to fit from more starts.",
    },
}


def remedy(code: str, library: Library, **facts: object) -> str:
    """The advice for a finding. `facts` are the numbers that its text names."""
    texts = REMEDIES[code]
    return texts.get(library.name, texts[ANY]).format(**facts)


def advised(code: str, cause: str, library: Library, **facts: object) -> Finding:
    return Finding(code, cause, remedy(code, library, **facts))


def cured_by_noise(code: str, cause: str, model: Surrogate, library: Library, jitter: float = 0) -> Finding:
    return advised(code, cause, library, noise=_approx_safe_noise(model, library, jitter))


def of_jitter(evidence: str, model: Surrogate, library: Library, jitter: float = 0) -> Finding:
    cause = f"{evidence} Such jitter is extra noise, so it changes the model."
    return cured_by_noise("jitter", cause, model, library, jitter)


def remedy_for_collapse(library: Library, columns: int) -> str:
    """Random points of the unit cube are about 0.4·√d apart. Far below that, a fit finds no slope."""
    start = float(np.sqrt(columns))
    return remedy("collapsed-length-scale", library, low=0.05 if columns <= 10 else start / 5, start=start)


@np.errstate(all="ignore")
def _approx_safe_noise(model: Surrogate, library: Library, jitter: float) -> float:
    """A power of ten, as a noise variance with which the library's way of solving keeps enough digits.

    With the prior variance k, t rows and the unit roundoff ε, a variance is off by about εtk after a
    Cholesky solve, and by εtk²/σ² with an explicit inverse. That must be far below σ².
    """
    points = model.x.nearest
    values = (
        kernel_values(model.kernel, points[[np.abs(points).sum(axis=1).argmax()]]) if len(points) else None
    )
    share = 1e-4 if library.precision == "float32" else 1e-6 if library.solver == "explicit-inverse" else 1e-8
    needed = share * np.sqrt(len(points)) * (1 if values is None else values[0, 0])
    least = model.noise_variance.nearest.min(initial=np.inf) if len(points) else 0
    return float(10 ** np.ceil(np.log10(max(needed, 2 * least, 2 * jitter, 1e-300))))
