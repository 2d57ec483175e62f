"""Monte Carlo references for PESC on the worked example's model. They share no code with it."""

import numpy as np
from scipy import special

INPUTS = np.array([0.1, 0.45, 0.9])
DATA = np.array([[0.5, -0.2, 0.3], [0.4, -0.1, 0.6]])
LENGTHSCALE, NOISE = 0.15, 0.1
_OUTCOMES = np.linspace(-6, 6, 61)


def _kernel(first, second):
    return np.exp(-0.5 * ((first[:, None] - second) / LENGTHSCALE) ** 2)


def posterior(x):
    """The means [task, point] and the covariance, which the tasks share."""
    weights = np.linalg.solve(_kernel(INPUTS, INPUTS) + NOISE * np.identity(3), _kernel(INPUTS, x))
    return DATA @ weights, _kernel(x, x) - _kernel(x, INPUTS) @ weights


def draws(x, count, generator):
    means, covariance = posterior(x)
    return np.array([generator.multivariate_normal(m, covariance, count, method="eigh") for m in means])


def variances_under_factors(x, star, candidates, count, generator):
    """Latent variances [task, candidate], by rejection under the factors that EP approximates."""
    f, c = values = draws(x, count, generator)
    allowed = (c < 0) | (f >= f[:, [star]])
    base = (c[:, star] >= 0) & allowed[:, np.isin(x, INPUTS)].all(axis=1)
    return np.array([values[:, base & allowed[:, at], at].var(axis=1) for at in candidates]).T


def information(x, count, generator):
    """From one batch: P(x*), and [f, c, both] × candidate for the rejection score and the true information.

    Draws with no feasible point are dropped. The density of y given x* is the mean of the noise's density
    around the draws, and the information is a sum over a grid of y whose step is 0.63 noise deviations.
    """
    values = draws(x, count, generator)
    values = values[:, (values[1] >= 0).any(axis=1)]
    star = np.where(values[1] >= 0, values[0], np.inf).argmin(axis=1)
    groups = [values[:, star == j] for j in np.unique(star)]
    shares = np.bincount(star, minlength=len(x)) / len(star)

    after = sum(group.shape[1] / len(star) * np.log(group.var(axis=1) + NOISE) for group in groups)
    rejection = (np.log(posterior(x)[1].diagonal() + NOISE) - after) / 2

    true = np.empty((3, len(x)))
    for at in range(len(x)):
        densities = (np.exp(-((group[:, :, at, None] - _OUTCOMES) ** 2) / (2 * NOISE)) for group in groups)
        joint = np.array([f.T @ c for f, c in densities])
        joint /= joint.sum()
        true[:, at] = [_mutual(joint.sum(axis=2)), _mutual(joint.sum(axis=1)), _mutual(joint)]
    return shares, np.vstack([rejection, rejection.sum(axis=0)]), true


def _mutual(joint):
    table = joint.reshape(len(joint), -1)
    return sum(special.entr(table.sum(axis=axis)).sum() for axis in (0, 1)) - special.entr(table).sum()
