"""What a finding holds, and the codes that other parts of an audit act on."""

from dataclasses import dataclass, field
from typing import Any

from certified_gp.numbers.exact.enclosure import Enclosure

NOT_LOGGED, UNFINISHED = "pick-not-logged", "undecided"
OBSERVED_RIVAL = "better-observed-point"
SCORE_OFF, OPEN_PICK = "inaccurate-score", "undecided-pick"
BETTER_FIT, AT_BOUND, REPEATED = "better-fit", "length-scale-at-bound", "repeated-pick"
ASTRAY = (BETTER_FIT, AT_BOUND, REPEATED)
"""The findings which say that a search goes wrong, however good its picks are. Causes come before effects."""


@dataclass(frozen=True)
class BetterFit:
    """Hyperparameters, by the library's names, under which its own objective is proved higher by `gain`.

    The objective is the log likelihood plus the log priors. `log_likelihood` is that of the fitted values.
    """

    values: dict[str, float] = field(hash=False)
    log_likelihood: Enclosure
    better_log_likelihood: Enclosure
    gain: Enclosure

    def to_dict(self) -> dict[str, Any]:
        return {name: v.to_json() if isinstance(v, Enclosure) else dict(v) for name, v in vars(self).items()}


@dataclass(frozen=True)
class Finding:
    """`code` is stable. `cause` gives the evidence. A finding of a better fit has it as its `witness`.

    These are the codes, each with its evidence:

    - `optimiser-miss`, `deliberate-choice`: a miss with that blame.
    - `not-the-library-maximiser`: the library's own scores prefer another candidate of the pool.
    - `better-observed-point`: the pick is from outside the pool, and an observed point that may not have
      been allowed beats it.
    - `domain-unknown`: a miss, where the library did not store which points it could pick.
    - `score-underflow`: even the best score is too small for the library's floats.
    - `wrong-scores`: the library's scores are off by enough to explain a miss, and no other finding says
      why.
    - `inaccurate-score`: the library's own score of its pick is proved off by about 1%, or by 0.01 prior
      standard deviations for a score that can be negative.
    - `unexplained-miss`: a miss, where the library's scores are not known.
    - `variance-floor`, `variance-clipped`: variances sit at a floor or at 0, and the true ones are proved
      smaller or larger.
    - `jitter`: the library warned of it, or its predictions or its sampled score match those with a larger
      diagonal.
    - `iterative-solver`, `explicit-inverse`, `float32`: the library works that way, and a plain float64
      Cholesky solve is clearly more accurate.
    - `ill-conditioned`: that plain solve is no better, or one rounding in the covariances of a Monte Carlo
      baseline moves the score by about the error.
    - `likelihood-estimated`, `likelihood-inaccurate`: the log likelihood is inaccurate, with or without an
      iterative solver.
    - `kernel-not-psd`, `singular-covariance`: a witness.
    - `collapsed-length-scale`: nearly all candidates are uncorrelated with every observation.
    - `negative-variance`, `non-finite-output`, `prediction-failed`, `stale-cache`: the library's output.
    - `pick-not-logged`, `rule-unknown`: the pick could not be read, or its rule could not be inferred.
    - `undecided-pick`, `undecided`: no fault; the finding says why a proof was not finished.

    Three more say that a search has gone astray:

    - `repeated-pick`: The pick is an observed point, and measuring it again adds next to nothing. Either
      every repeat so far gave the same value, or there is none yet and the noise variance is below 2·10⁻⁵ of
      the observations' variance (10⁻³ if it was fitted). If any repeats differ, the data are noisy and there
      is no finding.
    - `length-scale-at-bound`: All length scales are at the upper bound, or one is at the lower, and it does
      harm: the model is flat, or relates no observations, or a far better fit lies past the bound. One long
      length scale among others only marks a column that matters little.
    - `better-fit`: Other hyperparameters, within the library's bounds, are proved to raise its objective,
      the log likelihood plus the log priors. The gain is at least 5 and at least the number of
      hyperparameters, and some prediction moves by a tenth of the observations' standard deviation.
      `step.better_fit` has the `values`, both log likelihoods and the `gain`.

    The last two need to know how the model was fitted, which a log keeps under `model.fit`. They are sought
    for 3 to 1,000 observations, by one short search, so a fit without a finding is not proved to be the
    best. GPyTorch, BoTorch, Ax and Optuna keep no record of having fitted, so their values are questioned
    only if they are at a local maximum. The prior mean keeps its value, and so does a hyperparameter whose
    prior is not gamma, normal, log-normal or Optuna's. No fit is read for a multi-task model, or for a
    scikit-learn kernel with a power or with a `WhiteKernel` inside a product.
    """

    code: str
    cause: str
    remedy: str
    witness: BetterFit | None = None

    @property
    def message(self) -> str:
        return f"{self.cause} {self.remedy}"

    def to_dict(self) -> dict[str, Any]:
        texts = {"code": self.code, "message": self.message, "cause": self.cause, "remedy": self.remedy}
        return texts if self.witness is None else {**texts, "witness": self.witness.to_dict()}
