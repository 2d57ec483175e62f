"""Why a search goes wrong though each pick maximises its score: the fit of its hyperparameters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.approx_refit import Refit, roots_of
from certified_gp.auditing.findings.finding import AT_BOUND, BETTER_FIT, BetterFit, Finding
from certified_gp.auditing.findings.remedies import remedy, remedy_for_collapse
from certified_gp.auditing.fit import Fit
from certified_gp.auditing.likelihood import own_likelihood
from certified_gp.auditing.snapshot import Library, Surrogate
from certified_gp.gp.posterior import Posterior
from certified_gp.judging.words import first_few
from certified_gp.kernels.approx import against
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.errors import LimitError, UndecidedError
from certified_gp.numbers.exact.scalars import brief, finite, rounded_text
from certified_gp.records import Stop

_MOST_ROWS = 1000
# With fewer observations than this, a fit that sees no pattern is no fault.
_FEW_ROWS = 10
# A gain of 5 makes the data about 150 times as likely.
_LEAST_GAIN = 5
# Predictions differ by enough to matter if one moves by this share of the observations' standard deviation.
_LEAST_CHANGE = 0.1
_AT_BOUND, _NEAR_BOUND = 0.01, 3  # in natural logarithms
_WIDER, _FLAT_REACH, _WEAK_CORRELATION = 1000, 1e-3, 0.01
_INSIDE, _DIGITS, _SHOWN = 1e-9, 7, 12


def of_fit(model: Surrogate, posterior: Posterior, library: Library) -> list[Finding]:
    fit, (rows, width) = model.fit, model.x.shape
    if fit is None or not 2 < rows <= _MOST_ROWS or not model.kernel.is_psd_by_theorem(width):
        return []
    if model.kernel.has_table or len(model.y.distinct()) == 1:
        return []
    with np.errstate(all="ignore"):
        refit = Refit(model, fit)
        guess = refit.search(refit.bounds)
        is_better, at_bound = _matters(refit, guess), list(_at_bound(refit, guess, library))
        if not (is_better or at_bound):
            return []
        # Values that were set by hand, or by a few steps of training, are not at a peak of the objective.
        if fit.is_assumed and refit.gain(refit.climb(refit.present, refit.bounds)) > 1:
            return []
        better = _proved(refit, guess, posterior) if is_better else None
    return at_bound if better is None else [_better_fit(fit, better, library), *at_bound]


def _least_gain(fit: Fit) -> int:
    """Among many hyperparameters, chance alone gives peaks of quite different heights."""
    return max(_LEAST_GAIN, len(fit.hyperparameters))


def _matters(refit: Refit, logs: Floats) -> bool:
    if refit.gain(logs) < _least_gain(refit.fit):
        return False
    change = np.abs(refit.moments(logs) - refit.moments(refit.present)).max()
    return bool(change > _LEAST_CHANGE * refit.residuals.std())


def _proved(refit: Refit, guess: Floats, posterior: Posterior) -> BetterFit | None:
    """Lemma U10. The guess is rounded to three digits first, so that what is printed is what is proved."""
    model, fit = refit.model, refit.fit
    shown = np.clip([float(f"{value:.3g}") for value in refit.values * np.exp(guess)], refit.low, refit.high)
    roots = roots_of(
        np.log(np.clip(shown, refit.low * (1 + _INSIDE), refit.high * (1 - _INSIDE)) / refit.values)
    )
    pairs = zip(fit.hyperparameters, roots, strict=True)
    if not all(root and each.low < each.value * root**2 < each.high for each, root in pairs):
        return None
    try:
        other = replace(
            model,
            kernel=fit.changed_kernel(model.kernel, model.x.shape[1], roots),
            noise_variance=model.noise_variance.affine(Fraction(1), fit.added_noise(roots)),
            fit=None,
        )
        if isinstance(rival := other.in_users_units().on(model.candidates), Stop):
            return None
        with working_precision(128):
            before, after = (own_likelihood(model, each, _DIGITS) for each in (posterior, rival))
            gain = enclosure(after - before + _prior_gain(fit, roots))
            values = dict(zip((each.name for each in fit.hyperparameters), shown.tolist(), strict=True))
            better = BetterFit(values, enclosure(before), enclosure(after), gain)
    except (LimitError, UndecidedError):
        return None
    return better if gain.low >= _least_gain(fit) else None


def _prior_gain(fit: Fit, roots: Sequence[Fraction]) -> arb:
    total = arb(0)
    for each, root in zip(fit.hyperparameters, roots, strict=True):
        for sign, value in ((1, each.value * root**2), (-1, each.value)):
            v = ball(finite(value))
            for weight, term in zip(each.prior, (v.log(), v.log() * v.log(), v, v * v, 1 / v), strict=True):
                total += sign * ball(finite(weight)) * term
    return total


def _better_fit(fit: Fit, better: BetterFit, library: Library) -> Finding:
    values = first_few((f"{name} = {value:g}" for name, value in better.values.items()), _SHOWN)
    priors = ", priors included," * any(any(each.prior) for each in fit.hyperparameters)
    cause = (
        f"The fit did not find the best hyperparameters. Within the library's own bounds, {values} give a "
        f"log likelihood of {float(better.better_log_likelihood.low):.6g}, and the fitted values give "
        f"{float(better.log_likelihood.low):.6g}. The library's objective{priors} is proved higher by at "
        f"least {rounded_text(better.gain.low, 4, -1)}."
    )
    return Finding(BETTER_FIT, cause, remedy(BETTER_FIT, library), better)


def _at_bound(refit: Refit, guess: Floats, library: Library) -> Iterator[Finding]:
    """One long length scale only says that its column matters little, so that alone is no finding."""
    is_length = refit.reaches > 0
    # A weight is a length scale upside down.
    to_shortest, to_longest = np.abs(np.where(refit.powers > 0, refit.bounds.T, refit.bounds.T[::-1]))
    # Where the model is flat, so is its likelihood, and a fit stops anywhere near the bound.
    is_flat = refit.reaches.max() < _FLAT_REACH
    shortest = is_length & (to_shortest < _AT_BOUND)
    longest = is_length & (to_longest < (_NEAR_BOUND if is_flat else _AT_BOUND))
    shaped = {part for part, leaf in enumerate(refit.leaves) if not isinstance(leaf, kernels.Constant)}
    are_all_long = longest.any() and (longest == is_length).all() and shaped == set(refit.parts[longest])
    if not (are_all_long or shortest.any()):
        return
    stuck, has_data = longest if are_all_long else shortest, len(np.unique(refit.x, axis=0)) >= _FEW_ROWS
    advice = remedy(AT_BOUND, library)
    if are_all_long and (is_flat or (has_data and _is_level(refit))):
        harm = "The model sees an almost flat function, so its picks go to the edges and repeat."
    elif _matters(refit, beyond := _beyond(refit, stuck)) and refit.gain(beyond) > refit.gain(guess) + 1:
        wanted = (refit.values * np.exp(beyond))[stuck][0]
        harm = f"The data ask for about {wanted:.2g}, which fits far better and changes the predictions."
        advice = (
            f"Widen the bounds to hold {wanted / 10:.2g} to {wanted * 10:.2g}, and start at {wanted:.2g}."
        )
    elif not are_all_long and has_data and _are_unrelated(refit):
        harm = "The model sees no relation between the observations, so it cannot guide the search."
        advice = remedy_for_collapse(library, refit.x.shape[1])
    else:
        return
    first = refit.fit.hyperparameters[stuck.argmax()]
    side, bound = ("upper", first.high) if are_all_long == (first.power > 0) else ("lower", first.low)
    cause = (
        f"The fit left {first.name} at {brief(first.value, 3)}, and its {side} bound is {brief(bound, 3)}."
    )
    others = " The other length scales are at theirs too." * bool(are_all_long and stuck.sum() > 1)
    yield Finding(AT_BOUND, f"{cause}{others} {harm}", advice)


def _beyond(refit: Refit, stuck: Mask) -> Floats:
    return refit.search(refit.bounds + np.outer(stuck, [-1, 1]) * np.log(_WIDER))


def _is_level(refit: Refit) -> bool:
    return bool(refit.moments(refit.present)[0].std() < _LEAST_CHANGE * refit.residuals.std())


def _are_unrelated(refit: Refit) -> bool:
    """Whether nine in ten of the observed points are nearly uncorrelated with all the others."""
    sites = np.unique(refit.x, axis=0)
    cross, own, _ = against(refit.model.kernel, sites)(sites)
    correlations = cross / np.sqrt(np.outer(own, own)) - np.eye(len(sites))
    return bool(np.quantile(correlations.max(axis=1), 0.9) < _WEAK_CORRELATION)
