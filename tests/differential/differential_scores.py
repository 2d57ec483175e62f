"""The scores. To add one, write a class like these and put it in `SCORES`."""

from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

from differential_truth import cleaned
from literal import mp, real


@dataclass(frozen=True)
class Score:
    """A subclass has these members.

    `draw(random, level)` makes one, where `level()` draws a value at or near an observation.
    `value(truth, point)` is its definition. `arguments()` are those of the class with the same name in
    `certified_gp.acquisitions`, and `logged(truth)` gives its keys in a line of an audit log.
    """

    minimize: bool
    on_log_scale: ClassVar = True
    takes_limits: ClassVar = True

    @property
    def sign(self):
        return -1 if self.minimize else 1


@dataclass(frozen=True)
class UCB(Score):
    name: str
    coefficient: object
    on_log_scale: ClassVar = False
    takes_limits: ClassVar = False

    @classmethod
    def draw(cls, random, level):
        return cls(random.random() < 0.4, random.choice(["kappa", "beta"]), random.choice([0, -0.0, 1, 2, 2]))

    def value(self, truth, point):
        mean, deviation = truth.objective.moments(point)
        kappa = self.coefficient if self.name == "kappa" else mp.sqrt(self.coefficient)
        return real(self.sign * mean) + kappa * deviation

    def arguments(self):
        return {self.name: self.coefficient, "minimize": self.minimize}

    def logged(self, truth):
        return self.arguments()


@dataclass(frozen=True)
class Improvement(Score):
    best: object
    xi: object

    @classmethod
    def draw(cls, random, level):
        best = level() if random.random() < 0.7 else None
        return cls(random.random() < 0.4, best, random.choice([0, 0, 0, 0, -0.0, Fraction(1, 100), -1]))

    def incumbent(self, truth):
        """The value to improve on. It is None if there are limits and no observation meets them."""
        if self.best is not None:
            return Fraction(self.best)
        question = truth.question
        values = truth.feasible_values() if question.limits else question.model.y or [question.model.mean]
        return (min if self.minimize else max)(map(Fraction, values), default=None)

    def value(self, truth, point):
        if (best := self.incumbent(truth)) is None:
            return truth.feasibility(point)
        mean, deviation = truth.objective.moments(point)
        gain = cleaned(self.sign * (mean - best) - Fraction(self.xi))
        return self.of_gain(truth, gain, deviation) * truth.feasibility(point)

    def arguments(self):
        return {"best": self.best, "xi": self.xi, "minimize": self.minimize}

    def logged(self, truth):
        if (best := self.incumbent(truth)) is None:
            return {"acquisition": {"type": "feasibility"}}
        rule = {"type": type(self).__name__.lower(), "best": best, "xi": self.xi}
        return {"acquisition": rule, "minimize": self.minimize}


class EI(Improvement):
    def of_gain(self, truth, gain, deviation):
        if not deviation:
            return max(gain, mp.zero)
        return gain * truth.normal_cdf(gain / deviation) + deviation * mp.npdf(gain / deviation)


class PI(Improvement):
    def of_gain(self, truth, gain, deviation):
        truth.is_at_a_jump |= not gain and not deviation
        return truth.normal_cdf(gain / deviation) if deviation else mp.mpf(gain > 0)


SCORES = [UCB, EI, PI]
