"""What to do about each finding, in the words of the library that it was found in.

A test follows every text here as printed, and requires the next audit to be healthy.
"""

from certified_gp.auditing.snapshot import Library

ANY = ""
_TORCH = ("GPyTorch", "BoTorch", "Ax")
_DROP_CACHE = "Call model.train() and then model.eval(), which drops the cached solution"
_BETTER_POINT = "Measure the better point that the audit found (best_x) instead."
_MORE_NOISE = "Raise the noise variance to at least {noise:g}"
_SOUND_SOLVER = "Predict with a Cholesky solve in float64, with a noise variance that is not tiny"

REMEDIES: dict[str, dict[str, str]] = {
    "optimiser-miss": {
        ANY: f"{_BETTER_POINT} More restarts of the optimiser make such misses rarer.",
        "BoTorch": f"{_BETTER_POINT} For an analytic rule, certified_gp.integrations.botorch.optimize_acqf "
        "searches the whole box. Otherwise, more num_restarts and raw_samples make such misses rarer.",
        "scikit-optimize": f"{_BETTER_POINT} More n_points and n_restarts_optimizer make such misses rarer.",
        "bayesian-optimization": f"{_BETTER_POINT} Pass it to probe(), or register() its result.",
        "Optuna": f"{_BETTER_POINT} Pass it to study.enqueue_trial().",
        "Ax": f"{_BETTER_POINT} Pass it to client.attach_trial(). If the trial was asked for with "
        "fixed_parameters, give the same ones to the audit, because Ax does not store them.",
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
    "jitter": {ANY: f"{_MORE_NOISE}, so that the library has no need to add any."},
    "iterative-solver": {
        ANY: "Solve by a Cholesky factorisation.",
        **dict.fromkeys(
            _TORCH, f"{_DROP_CACHE}. Then predict inside gpytorch.settings.max_cholesky_size({{rows}})."
        ),
    },
    "explicit-inverse": {
        ANY: f"{_MORE_NOISE}, or predict by triangular solves.",
        "scikit-optimize": f"{_MORE_NOISE} (alpha in the regressor, or noise in gp_minimize), and fit again.",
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
        "as 0.05."
    },
}


def remedy(code: str, library: Library, **facts: object) -> str:
    """The advice for a finding. `facts` are the numbers that its text names."""
    texts = REMEDIES[code]
    return texts.get(library.name, texts[ANY]).format(**facts)
