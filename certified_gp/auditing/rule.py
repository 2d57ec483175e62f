"""The rule by which a library scored its candidates, as plain data."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, TypeAlias

from certified_gp.acquisitions import EI, PI, UCB, Acquisition
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number

Kind: TypeAlias = Literal["ucb", "ei", "pi", "feasibility"]


@dataclass(frozen=True, eq=False)
class Samples:
    """The stored draws of a Monte Carlo EI, whose score is the mean of a smoothed improvement.

    `draws` has one row of standard normal numbers for each sample. Without a `baseline` a row has one
    number. With one, the improvement is over the best of those points (as the kernel reads them) in the
    same joint sample, and a row has a number for each of them, in order, and then one for the candidate.
    An improvement g is smoothed to τ·log(1 + exp(g/τ)), and `fat` adds τ/(10·(1 + (g/τ)²)).
    """

    draws: ExactArray
    tau: Number
    fat: bool = True
    baseline: ExactArray | None = None

    def __post_init__(self) -> None:
        count = 1 + (0 if self.baseline is None else len(self.baseline))
        if self.draws.shape[1:] != (count,) or not len(self.draws):
            raise InputError(f"draws: give one or more rows, with {count} numbers in each")
        for name, values in (("draws", self.draws), ("baseline", self.baseline)):
            if values is not None and (not len(values) or values.first_non_finite() is not None):
                raise InputError(f"{name}: give one or more rows of finite numbers")
        if isinstance(self.tau, float) or self.tau <= 0:
            raise InputError("tau: give a finite number above 0")


@dataclass(frozen=True, eq=False)
class Rule:
    """An acquisition rule, in the user's units of y.

    "ucb" is μ + κs with κ = √β, and κ = 0 makes it the posterior mean. "ei" and "pi" use the gain
    μ − best − ξ, where `best` defaults to the best observation. Constraints multiply those two by the
    probability of feasibility, and "feasibility" is that probability alone. `log_scores` says that the
    library's scores are logarithms. `name` is what the library calls the rule. `alternatives` are other rules
    that may have made the pick instead; a verdict stands only if they give it too.
    """

    kind: Kind = "ucb"
    kappa: Number | None = None
    beta: Number | None = None
    best: Number | None = None
    xi: Number = Fraction(0)
    minimize: bool = False
    log_scores: bool = False
    samples: Samples | None = None
    name: str = ""
    alternatives: tuple["Rule", ...] = ()

    def __post_init__(self) -> None:
        if self.kappa is not None and self.beta is not None:
            raise InputError("give kappa or beta, not both: beta is kappa squared")
        for name in ("kappa", "beta"):
            value = getattr(self, name)
            if value is not None and (isinstance(value, float) or value < 0):
                raise InputError(f"{name}: give a finite number, 0 or more")
        for name in ("best", "xi"):
            if isinstance(getattr(self, name), float):
                raise InputError(f"{name}: give a finite number")
        if (self.kind == "ucb") != (self.kappa is not None or self.beta is not None):
            raise InputError("an upper confidence bound needs kappa or beta, and no other rule takes them")
        if self.kind not in ("ei", "pi") and (self.best is not None or self.xi):
            raise InputError("best and xi go with expected improvement and probability of improvement")
        if self.kind == "ucb" and self.log_scores:
            raise InputError("an upper confidence bound can be negative, so it has no logarithmic form")
        if self.samples is not None and self.kind != "ei":
            raise InputError("stored draws go with expected improvement only")

    def acquisition(self) -> Acquisition:
        """The rule of the objective alone. The probability of feasibility has none, so any will do for it."""
        if self.kind == "ucb":
            return UCB(self.kappa, beta=self.beta, minimize=self.minimize)
        return (EI if self.kind == "ei" else PI)(self.best, self.xi, minimize=self.minimize)

    @property
    def takes_best(self) -> bool:
        return self.kind in ("ei", "pi") and (self.samples is None or self.samples.baseline is None)

    @property
    def on_log_scale(self) -> bool:
        """Whether a shortfall is judged as the logarithm of a ratio of scores."""
        return self.kind != "ucb"
