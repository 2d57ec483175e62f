"""The problem as the checker understands it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import product
from math import nan, prod
from typing import Any

from . import limits
from .acquisitions import ACQUISITIONS
from .formal import ZERO, exact_sum
from .functions import log, pi
from .intervals import Interval
from .kernels import kernel_faults, read_kernel
from .limits import Malformed, size, spend, spend_dividing
from .posterior import Observation, Pool
from .reading import READINGS, Number, choice, fields, finite, index, is_count, items, nullable, number, typed
from .report import brief, quote, show

FLAGS = ("minimize", "no_repeats", "average_replicates", "assume_true_model")
SELECTORS = {"exact": ("", ""), "approximate": ("tolerance", ""), "replay": ("indices", "tolerance")}


def _within_limits(count: int, width: int) -> None:
    if count > limits.CANDIDATES or count * width > limits.COORDINATES:
        raise Malformed(f"more than {limits.CANDIDATES} candidates or {limits.COORDINATES} coordinates")
    spend(count * (60 + 8 * width))


def _keys(points: Sequence[Sequence[Number]]) -> list[tuple[str, ...]]:
    """Equal keys for equal points. They are text, because the hashes of numbers can be made to collide."""
    values = {id(q): q for point in points for q in point}
    names = {
        n: f"{q.numerator:x}/{q.denominator:x}" if isinstance(q, Fraction) else str(q)
        for n, q in values.items()
    }
    return [tuple([names[id(q)] for q in point]) for point in points]


class Problem:
    """Numbers are typed Any: each is a Fraction once rule V1 has passed, and may be nan or inf before."""

    def __init__(self, value: Any) -> None:
        required = "format candidates kernel noise_variance horizon"
        optional = "description numbers limits mean initial oracle selector options coefficients acquisition"
        fields(value, "problem", required, optional)
        choice(value["format"], "problem.format", ["certified-gp/problem/1"])
        self.description = typed(value.get("description", ""), str, "description")
        self.reading = choice(value.get("numbers", "exact"), "numbers", READINGS)
        typed(value.get("limits", {}), dict, "limits")
        self.read = partial(number, reading=self.reading)
        options = value.get("options", {})
        fields(options, "options", "", " ".join(FLAGS) + " selectable one_hot added_variance stop_below")
        self.flags = {name for name in FLAGS if typed(options.get(name, False), bool, name)}
        self.labels: dict[int, dict[str, int]]
        self.labels = {column: {} for column in items(options.get("one_hot", []), "one_hot", index)}
        self._read_candidates(value["candidates"])
        self.count = len(self.points)
        self.mean = self._each(value.get("mean", 0), "mean")
        self.added = self._each(options.get("added_variance", 0), "added_variance")
        self.selectable = index(options.get("selectable", self.count), "selectable")
        if self.count and not 1 <= self.selectable <= self.count:
            raise Malformed("selectable must be between 1 and the number of candidates")
        self.kernel = read_kernel(value["kernel"], self.width, self.read)
        if len(self.kernel.leaves()) > limits.KERNEL_PARTS:
            raise Malformed(f"the kernel has more than {limits.KERNEL_PARTS} parts")
        self.tables = [leaf for leaf in self.kernel.leaves() if leaf.type == "matrix"]
        self.noise: Any = self.read(value["noise_variance"], "noise_variance")
        self.horizon: Any = number(value["horizon"], "horizon")
        self._read_acquisition(value.get("acquisition", {"type": "ucb"}), options)
        if self.kind.uses_coefficients and "coefficients" not in value:
            raise Malformed("problem: the key 'coefficients' is missing")
        self._read_coefficients(value.get("coefficients"))
        self.initial = items(value.get("initial", []), "initial", self._observation)
        self._read_oracle(value.get("oracle"))
        self._read_selector(value.get("selector", {"type": "exact"}))
        used = self.flags - {"assume_true_model"} | options.keys() & {"selectable", "added_variance"}
        used |= {*self.kind.extensions, *options.keys() & {"stop_below"}}
        if self.labels:
            used.add("one_hot")
        if any("noise_variance" in item for item in value.get("initial", [])):
            used.add("noise_per_observation")
        self.extensions = sorted(used)

    def _each(self, value: Any, where: str) -> list[Any]:
        if type(value) is list:
            return items(value, where, self.read)
        return [self.read(value, where)] * self.count

    def _cells(self, value: Any, where: str) -> list[Any]:
        cells = enumerate(value if type(value) is list else [value])
        return [typed(cell, str, where) if n in self.labels else self.read(cell, where) for n, cell in cells]

    def _axis(self, value: Any, where: str) -> list[Any]:
        if type(value) is list:
            return items(value, where, self.read)
        count = index(fields(value, where, "start stop count")["count"], "grid.count")
        if count < 0:
            raise Malformed("grid.count is negative")
        _within_limits(count, 1)
        start, stop = self.read(value["start"], "grid.start"), self.read(value["stop"], "grid.stop")
        if not (isinstance(start, Fraction) and isinstance(stop, Fraction)):
            return [nan] * count
        spend_dividing(6 * count, size(start, stop))
        return [start + (stop - start) * n / max(count - 1, 1) for n in range(count)]

    def _read_candidates(self, value: Any) -> None:
        rows: list[Any]
        if type(value) is dict:
            grid = typed(fields(value, "candidates", "grid")["grid"], list, "grid")
            if self.labels or not 0 < len(grid) <= 10**4:
                raise Malformed("a grid has 1 to 10,000 axes, none of them one_hot")
            axes = items(grid, "grid", self._axis)
            _within_limits(prod(map(len, axes)), len(axes))
            rows = list(product(*axes))
        else:
            rows = items(value, "candidates", self._cells)
        columns = len(rows[0]) if rows else 0
        if any(len(row) != columns for row in rows):
            raise Malformed("candidates must have equally many columns")
        if rows and not all(0 <= n < columns for n in self.labels):
            raise Malformed("one_hot must name columns of the candidates")
        for column, seen in self.labels.items():
            for row in rows:
                seen.setdefault(row[column], len(seen))
        self.width = columns + sum(len(seen) - 1 for seen in self.labels.values())
        _within_limits(len(rows), self.width)
        self.points = [self._encoded(row) for row in rows]
        self._first: dict[tuple[str, ...], int] = {}
        # For each candidate, the first one with the same coordinates.
        self.twin = [self._first.setdefault(key, j) for j, key in enumerate(_keys(self.points))]

    def _encoded(self, row: Sequence[Any]) -> tuple[Any, ...]:
        point, one = [], Fraction(1)
        for column, cell in enumerate(row):
            seen = self.labels.get(column)
            point += [cell] if seen is None else [one if label == cell else ZERO for label in seen]
        return tuple(point)

    def _observation(self, value: Any, where: str) -> Observation:
        by_index = "index" in typed(value, dict, where)
        fields(value, where, "y index" if by_index else "y x", "noise_variance")
        if by_index:
            site = index(value["index"], "initial.index")
        else:
            spend(10 * self.width)
            cells = self._cells(value["x"], "initial.x")
            site = self._first.get(_keys([self._encoded(cells)])[0], -1)
        noise = self.read(value["noise_variance"], where) if "noise_variance" in value else self.noise
        return Observation(site, self.read(value["y"], "initial.y"), noise)

    def _read_acquisition(self, value: Any, options: dict[str, Any]) -> None:
        name = choice(typed(value, dict, "acquisition").get("type"), "acquisition.type", ACQUISITIONS)
        self.kind = ACQUISITIONS[name]
        fields(value, "acquisition", "type", " ".join(self.kind.defaults))
        self.parameters: dict[str, Any] = {
            key: (nullable(self.read) if default is None else self.read)(value.get(key, default), key)
            for key, default in self.kind.defaults.items()
        }
        self.stop_below: Any = None
        if "stop_below" in options:
            self.stop_below = self.read(options["stop_below"], "stop_below")
            if not (self.kind.never_negative and finite(self.stop_below) and self.stop_below >= 0):
                raise Malformed(f"stop_below must be finite and at least 0, and suit the acquisition {name}")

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
            self.values = items(value["values"], "oracle.values", nullable(self.read))
        if self.oracle == "table" and self.count and len(self.values) != self.count:
            raise Malformed("a table oracle needs one value for each candidate")
        if self.oracle == "table" and "average_replicates" in self.flags:
            groups: dict[int, list[Any]] = defaultdict(list)
            for twin, y in zip(self.twin, self.values, strict=False):
                if y is not None:
                    groups[twin].append(y)
            means = {n: exact_sum(ys) / len(ys) if all(map(finite, ys)) else nan for n, ys in groups.items()}
            self.values = [means.get(twin) for twin in self.twin]

    def _read_selector(self, value: Any) -> None:
        self.selector = choice(typed(value, dict, "selector").get("type"), "selector.type", SELECTORS)
        required, optional = SELECTORS[self.selector]
        fields(value, "selector", f"type {required}", optional)
        self.replay = items(value.get("indices", []), "selector.indices", index)
        read = nullable(self.read) if self.selector == "replay" else self.read
        self.tolerance: Any = ZERO if self.selector == "exact" else read(value.get("tolerance"), "tolerance")
        if not finite(self.tolerance) or (self.tolerance or 0) < 0:
            raise Malformed("the tolerance must be finite and at least 0")

    def faults(self) -> Iterator[tuple[str, bool]]:
        """Each reason of rule V1, perhaps several times, with whether it applies."""
        s, horizon = len(self.initial), self.horizon
        noises = [self.noise, *self.added, *(item.noise for item in self.initial)]
        others = [*self.mean, *self.betas, self.delta, *(item.y for item in self.initial)]
        others += self.parameters.values()
        yield "no-candidates", self.count == 0
        yield "invalid-horizon", not is_count(horizon)
        yield "too-much-initial-data", s > horizon
        yield "not-finite", not all(all(map(finite, values)) for values in [*self.points, noises, others])
        yield "site-not-a-candidate", not all(0 <= item.site < self.count for item in self.initial)
        yield "size-mismatch", not len(self.mean) == len(self.added) == self.count
        for leaf in self.kernel.leaves():
            yield from kernel_faults(leaf, self.count, self.width)
        yield "negative-noise", any(value < 0 for value in noises)
        if not self.kind.uses_coefficients:
            return
        yield "invalid-coefficient", self.listed and len(self.betas) != horizon
        yield "invalid-coefficient", any(beta is None or beta < 0 for beta in self._required_betas())
        yield "invalid-coefficient", self.delta is not None and not 0 < self.delta < 1

    def _required_betas(self) -> list[Any]:
        if self.listed:
            return self.betas[len(self.initial) :]
        return self.betas if len(self.initial) < self.horizon else []

    def site(self, candidate: int) -> int:
        """One index for all the candidates that lemma P2 calls one site."""
        return candidate if self.tables else self.twin[candidate]

    def pool(self) -> Pool:
        return Pool(self.kernel, self.points, self.mean, self.added, self.site)

    @property
    def direction(self) -> int:
        return -1 if "minimize" in self.flags else 1

    @cached_property
    def best_prior_mean(self) -> Any:
        return (max if self.direction > 0 else min)(self.mean)

    def observe(self, call: int, candidate: int) -> Any:
        """What the oracle's call number `call` returns; None means unavailable."""
        position = candidate if self.oracle == "table" else call
        return self.values[position] if 0 <= position < len(self.values) else None

    def beta(self, t: int) -> Fraction | Callable[[int], Interval]:
        """β_t as a fraction. Under the schedule, a function that encloses it at a number of bits."""

        def scheduled(bits: int) -> Interval:
            circle = Interval(pi(bits) - 2, pi(bits) + 2, -bits, bits)
            return log((circle * circle).times(self.count * (t + 1) ** 2 / (6 * self.delta))).times(2)

        return self.betas[t if self.listed else 0] if self.delta is None else scheduled

    def by_value(self) -> dict[str, list[Any]]:
        """All that a run depends on but the oracle. In lists the one nan object equals itself."""
        betas = self._required_betas()
        return {
            "candidates": self.points,
            "mean": self.mean,
            "kernel": [self.kernel],
            "noise_variance": [self.noise],
            "horizon": [self.horizon],
            "acquisition": [self.kind, *self.parameters.values(), self.stop_below],
            "coefficients": [self.delta, betas[:1] if betas == betas[:1] * len(betas) else betas],
            "initial": self.initial,
            "selector": [self.selector, self.tolerance, self.replay],
            "options": [self.flags & {"minimize", "no_repeats"}, self.selectable, self.added],
            "validity": sorted({reason for reason, applies in self.faults() if applies}),
        }

    def describe(self) -> dict[str, str]:
        initial = [f"{show(y)} at {site} with noise {show(noise)}" for site, y, noise in self.initial[:7]]
        beta = f"beta {brief(self.betas)}" if self.delta is None else f"gp-ucb, delta {show(self.delta)}"
        return {
            "description": quote(self.description),
            "numbers": self.reading,
            "candidates": f"{self.count} x {self.width}: {brief([brief(x) for x in self.points[:7]])}",
            "mean": brief(self.mean),
            "kernel": self.kernel.describe(),
            "noise_variance": show(self.noise),
            "horizon": show(self.horizon),
            "acquisition": f"{self.kind.name} {brief([*self.parameters.values(), self.stop_below])}",
            "coefficients": beta,
            "initial": f"{len(self.initial)} observations: {brief(initial)}",
            "oracle": f"{self.oracle}, {len(self.values)} values: {brief(self.values)}",
            "selector": f"{self.selector}, tolerance {show(self.tolerance)}, indices {brief(self.replay)}",
            "options": f"{self.extensions}, {self.selectable} selectable, added {brief(self.added)}",
        }
