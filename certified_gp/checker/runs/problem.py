"""The problem as the checker understands it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import chain
from math import nan
from typing import Any

from ..arithmetic.formal import ZERO, exact_sum
from ..arithmetic.functions import log, pi
from ..arithmetic.intervals import Interval
from ..limits import Malformed
from ..model.acquisitions import ACQUISITIONS, EI, PI, UCB, Acquisition
from ..model.candidates import Candidates, Repeated, same_values, written
from ..model.kernels import kernel_faults, read_kernel
from ..model.posterior import Observation, Pool
from ..reading import (
    READINGS,
    choice,
    fields,
    finite,
    index,
    is_count,
    items,
    keeping_doubles,
    nullable,
    number,
    numbers,
    text,
    typed,
    whole,
)

FLAGS = ("minimize", "no_repeats", "average_replicates", "refit", "assume_true_model")
EXTENSIONS = {"ucb": [], "ei": ["expected_improvement"], "pi": ["probability_of_improvement"]}
SELECTORS = {"exact": ("", ""), "approximate": ("tolerance", ""), "replay": ("indices", "tolerance")}


def _exact(value: Any) -> Any:
    return Fraction(value) if isinstance(value, float) and finite(value) else value


def _scheduled_beta(ratio: Fraction, bits: int) -> Interval:
    """β_t of GP-UCB, for the ratio M (t + 1)² / δ."""
    circle = Interval(pi(bits) - 2, pi(bits) + 2, -bits, bits)
    return log((circle * circle).times(ratio / 6)).times(2)


class Problem:
    """Numbers are typed Any: each is a Fraction once rule V1 has passed, and may be nan or inf before."""

    def __init__(self, value: Any) -> None:
        required = "format candidates kernel noise_variance horizon"
        optional = "description numbers limits mean initial oracle selector options coefficients acquisition"
        fields(value, "problem", required, f"{optional} columns target failed")
        self.description = text(value.get("description", ""), "description")
        self.target = text(value.get("target", ""), "target")
        self.reading = choice(value.get("numbers", "exact"), "numbers", READINGS)
        typed(value.get("limits", {}), dict, "limits")
        self.read = partial(number, reading=self.reading)
        options = value.get("options", {})
        fields(options, "options", "", " ".join(FLAGS) + " selectable one_hot added_variance stop_below")
        self.flags = {name for name in FLAGS if typed(options.get(name, False), bool, name)}
        self.direction = -1 if "minimize" in self.flags else 1
        labelled = items(options.get("one_hot", []), "one_hot", index)
        self.points = Candidates(value["candidates"], labelled, self._read_all)
        self.count, self.width, self.labels = len(self.points), self.points.width, self.points.labels
        self.names = items(value.get("columns", []), "columns", text)
        if self.names and self.count and len(self.names) != len(self.points.columns):
            raise Malformed("columns needs one name for each column of the candidates")
        self._sites: dict[tuple[str, ...], int] = {}
        self.mean = self._each(value.get("mean", 0), "mean")
        self.added = self._each(options.get("added_variance", 0), "added_variance")
        self.selectable = index(options.get("selectable", self.count), "selectable")
        if self.count and not 1 <= self.selectable <= self.count:
            raise Malformed("selectable must be between 1 and the number of candidates")
        self.kernel = read_kernel(value["kernel"], self.width, self.read)
        self.tables = [leaf for leaf in self.kernel.leaves() if leaf.type == "matrix"]
        self.noise: Any = self.read(value["noise_variance"], "noise_variance")
        self.horizon: Any = number(value["horizon"], "horizon")
        self._read_acquisition(value.get("acquisition", {"type": "ucb"}), options)
        if self.is_ucb and "coefficients" not in value:
            raise Malformed("problem: the key 'coefficients' is missing")
        self._read_coefficients(value.get("coefficients"))
        self.initial = items(value.get("initial", []), "initial", self._observation)
        self.own_noise = {n for n, item in enumerate(value.get("initial", [])) if "noise_variance" in item}
        self.failed = items(value.get("failed", []), "failed", self.points.find)
        self._read_oracle(value.get("oracle"))
        self._read_selector(value.get("selector", {"type": "exact"}))
        used = self.flags - {"assume_true_model"} | options.keys() & {"selectable", "added_variance"}
        used |= {*EXTENSIONS[self.rule], *options.keys() & {"stop_below"}}
        if self.labels:
            used.add("one_hot")
        if self.own_noise:
            used.add("noise_per_observation")
        self.extensions = sorted(used)

    def _read_all(self, values: list[Any], where: str) -> list[Any]:
        found = numbers(values, where, self.reading)
        if any(value is None for value in values):
            raise Malformed(f"{where} must be a number, not null")
        return found

    def _each(self, value: Any, where: str) -> Sequence[Any]:
        if type(value) is list:
            return self._read_all(value, where)
        return Repeated(self.read(value, where), self.count)

    def _observation(self, value: Any, where: str) -> Observation:
        by_index = "index" in typed(value, dict, where)
        fields(value, where, "y index" if by_index else "y x", "noise_variance")
        if by_index:
            site = whole(value["index"], "initial.index")
        else:
            site = self.points.find(value["x"], "initial.x")
        noise = self.read(value["noise_variance"], where) if "noise_variance" in value else self.noise
        return Observation(site, self.read(value["y"], "initial.y"), noise)

    def _read_acquisition(self, value: Any, options: dict[str, Any]) -> None:
        self.rule = choice(typed(value, dict, "acquisition").get("type"), "acquisition.type", ACQUISITIONS)
        self.is_ucb = self.rule == "ucb"
        fields(value, "acquisition", "type", "" if self.is_ucb else "xi best")
        self.xi: Any = self.read(value.get("xi", "0"), "xi")
        self.best: Any = nullable(self.read)(value.get("best"), "best")
        self.stop_below: Any = None
        if "stop_below" in options:
            self.stop_below = self.read(options["stop_below"], "stop_below")
            if self.is_ucb or not (finite(self.stop_below) and self.stop_below >= 0):
                raise Malformed(
                    f"stop_below must be finite and at least 0, and suit the acquisition {self.rule}"
                )

    def _read_coefficients(self, value: Any) -> None:
        """Keeps β = b², with the sign of b so that rule V1 can see it."""
        self.delta: Any = None
        self.betas: list[Any] = []
        self.listed = False
        if type(value) is dict and "schedule" in value:
            choice(fields(value, "coefficients", "schedule", "delta")["schedule"], "schedule", ["gp-ucb"])
            self.delta = self.read(value.get("delta", "1/10"), "delta")
            return
        given = fields(value, "coefficients", "beta")["beta"] if type(value) is dict else value
        self.listed = type(given) is list
        self.betas = items(given if self.listed else [given], "coefficients", nullable(self.read))
        if type(value) is not dict:
            self.betas = [b * abs(b) if isinstance(b, Fraction) else b for b in self.betas]

    def _read_oracle(self, value: Any) -> None:
        self.oracle = "none"
        self.values: list[Any] = []
        if value is not None:
            fields(value, "oracle", "type values")
            self.oracle = choice(value["type"], "oracle.type", ["table", "sequence"])
            read = partial(numbers, where="oracle.values", reading=self.reading)
            self.values = keeping_doubles(typed(value["values"], list, "oracle.values"), read)
        if self.oracle == "table" and self.count and len(self.values) != self.count:
            raise Malformed("a table oracle needs one value for each candidate")
        if self.oracle == "table" and "average_replicates" in self.flags:
            groups: dict[Any, list[Any]] = defaultdict(list)
            twins = [*self.points.keys()]
            for twin, y in zip(twins, self.values, strict=False):
                if y is not None:
                    groups[twin].append(_exact(y))
            means = {n: exact_sum(ys) / len(ys) if all(map(finite, ys)) else nan for n, ys in groups.items()}
            self.values = [means.get(twin) for twin in twins]

    def _read_selector(self, value: Any) -> None:
        self.selector = choice(typed(value, dict, "selector").get("type"), "selector.type", SELECTORS)
        required, optional = SELECTORS[self.selector]
        fields(value, "selector", f"type {required}", optional)
        self.replay = items(value.get("indices", []), "selector.indices", whole)
        read = nullable(self.read) if self.selector == "replay" else self.read
        self.tolerance: Any = ZERO if self.selector == "exact" else read(value.get("tolerance"), "tolerance")
        if not finite(self.tolerance) or (self.tolerance or 0) < 0:
            raise Malformed("the tolerance must be finite and at least 0")

    def faults(self) -> Iterator[tuple[str, bool]]:
        """Each reason of rule V1, perhaps several times, with whether it applies."""
        s, horizon = len(self.initial), self.horizon
        noises = [self.noise, *written(self.added), *(item.noise for item in self.initial)]
        others = [*written(self.mean), *self.betas, self.delta, *(item.y for item in self.initial)]
        others += [self.xi, self.best]
        yield "no-candidates", self.count == 0
        yield "invalid-horizon", not is_count(horizon)
        yield "too-much-initial-data", s > horizon
        yield "not-finite", not all(map(finite, chain(self.points.numbers(), noises, others)))
        yield "site-not-a-candidate", not all(0 <= item.site < self.count for item in self.initial)
        yield "size-mismatch", not len(self.mean) == len(self.added) == self.count
        for leaf in self.kernel.leaves():
            yield from kernel_faults(leaf, self.count, self.width)
        yield "negative-noise", any(value < 0 for value in noises)
        if not self.is_ucb:
            return
        yield "invalid-coefficient", self.listed and len(self.betas) != horizon
        yield "invalid-coefficient", any(beta is None or beta < 0 for beta in self._required_betas())
        yield "invalid-coefficient", self.delta is not None and not 0 < self.delta < 1

    def _required_betas(self) -> list[Any]:
        if self.listed:
            return self.betas[len(self.initial) :]
        return self.betas if len(self.initial) < self.horizon else []

    def site(self, candidate: int) -> int:
        """One index for all the candidates that lemma P2 calls one site: that of the first one asked for."""
        if self.tables:
            return candidate
        return self._sites.setdefault(self.points.point_key(candidate), candidate)

    def pool(self) -> Pool:
        return Pool(self.kernel, self.points, self.mean, self.added, self.site)

    @cached_property
    def best_prior_mean(self) -> Any:
        return (max if self.direction > 0 else min)(written(self.mean))

    def observe(self, call: int, candidate: int) -> Any:
        """What the oracle's call number `call` returns; None means unavailable."""
        position = candidate if self.oracle == "table" else call
        return _exact(self.values[position]) if 0 <= position < len(self.values) else None

    def acquisition(self, ys: Sequence[Fraction]) -> Acquisition:
        """That of a valid problem after these observations."""
        if not self.is_ucb:
            best = (max if self.direction > 0 else min)(ys or [self.best_prior_mean])
            kind = EI if self.rule == "ei" else PI
            return kind(self.direction, best if self.best is None else self.best, self.xi)
        if self.delta is None:
            return UCB(self.direction, self.betas[len(ys) if self.listed else 0])
        return UCB(self.direction, partial(_scheduled_beta, self.count * (len(ys) + 1) ** 2 / self.delta))

    def by_value(self) -> dict[str, list[Any]]:
        """Every field but the oracle and those of `difference`. In lists the one nan object equals itself."""
        betas = self._required_betas()
        return {
            "kernel": [self.kernel],
            "noise_variance": [self.noise],
            "horizon": [self.horizon],
            "acquisition": [self.rule, self.xi, self.best, self.stop_below],
            "coefficients": [self.delta, betas[:1] if betas == betas[:1] * len(betas) else betas],
            "initial": [self.initial, "refit" in self.flags and self.own_noise],  # a fit replaces the others
            "failed": self.failed,
            "selector": [self.selector, self.tolerance, self.replay],
            "options": [self.flags, self.selectable],
            "validity": sorted({reason for reason, applies in self.faults() if applies}),
            "description": [self.description],
        }

    def difference(self, other: "Problem") -> str | None:
        """The first field in which the problems differ. Released certificates have no names in them."""
        if not self.points.same_as(other.points):
            return "candidates"
        if self.names and self.names != other.names:
            return "columns"
        if self.target and self.target != other.target:
            return "target"
        for name, a, b in (("mean", self.mean, other.mean), ("added_variance", self.added, other.added)):
            if not same_values(a, b):
                return name
        theirs = other.by_value()
        return next((name for name, value in self.by_value().items() if value != theirs[name]), None)
