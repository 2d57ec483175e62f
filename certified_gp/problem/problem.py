"""A search problem, stored exactly. Whether it is admissible is for the algorithm's validation to say."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from certified_gp.exact import limits as stated
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError, LimitError, located
from certified_gp.exact.numbers import Number, Reading, exact, shorten, stored_text, whole_number
from certified_gp.kernels.definitions import Kernel, Matrix
from certified_gp.prior.prior import Prior
from certified_gp.problem.candidates import Candidates
from certified_gp.problem.coefficients import Coefficients
from certified_gp.problem.oracles import StoredOracle, TableOracle, oracle_of
from certified_gp.problem.selectors import selector_of

FORMAT = "certified-gp/problem/1"


@dataclass(frozen=True)
class InitialObservation:
    """`index` is None when `x` matched no candidate. `noise_variance` overrides the problem's."""

    index: int | None
    y: Number
    x: tuple[Number | str, ...] | None = None
    noise_variance: Number | None = None

    def to_dict(self, reading: Reading) -> dict[str, Any]:
        document: dict[str, Any] = {"index": self.index}
        if self.index is None:
            document = {"x": [v if isinstance(v, str) else stored_text(v, reading) for v in self.x or ()]}
        document["y"] = stored_text(self.y, reading)
        if self.noise_variance is not None:
            document["noise_variance"] = stored_text(self.noise_variance, reading)
        return document


class Problem:
    """The inputs of the search. Floats mean their exact binary value, and strings what they spell.

    `mean` is a number, one for each candidate, or a function of a candidate. `initial` holds pairs
    (index, y), or mappings as in a problem file. A function as `kernel` is tabulated on the candidates.

    The keywords from `minimize` on go beyond the source algorithm, and results name the ones in use:
    `no_repeats` never picks an observed site, `average_replicates` makes a table oracle return the mean over
    equal candidates, `one_hot` lists text columns, `selectable` lets only the first so many candidates be
    picked, and `added_variance` is added to the posterior variance, as noisy predictions do.
    """

    def __init__(
        self,
        *,
        candidates: Any,
        kernel: Any,
        noise_variance: Any,
        horizon: Any,
        coefficients: Any,
        mean: Any = 0,
        initial: Iterable[Any] = (),
        oracle: Any = None,
        selector: Any = None,
        limits: Mapping[str, Any] | None = None,
        description: str = "",
        numbers: Reading = Reading.EXACT,
        assume_true_model: bool = False,
        minimize: bool = False,
        no_repeats: bool = False,
        average_replicates: bool = False,
        one_hot: Sequence[int | str] = (),
        selectable: int | None = None,
        added_variance: Any = None,
    ) -> None:
        with located("candidates"):
            self.candidates = Candidates.of(candidates, one_hot)
        self.kernel = self._kernel(kernel)
        with located("mean"):
            self.mean = _per_candidate([mean(x) for x in self._arguments()] if callable(mean) else mean)
        with located("noise_variance"):
            self.noise_variance = exact(noise_variance)
        with located("horizon"):
            number = exact(horizon)
            whole = not isinstance(number, float) and number.denominator == 1
            self.horizon: int | Number = int(number) if whole else number
        with located("coefficients"):
            self.coefficients = Coefficients.of(coefficients)
        self.initial = tuple(self._observation(position, item) for position, item in enumerate(initial))
        with located("oracle"):
            self.oracle = oracle_of(oracle)
        with located("selector"):
            self.selector = selector_of(selector)
        with located("limits"):
            self.max_precision = _max_precision(limits or {})
        with located("added_variance"):
            self.added_variance = None if added_variance is None else _per_candidate(added_variance)
        with located("selectable"):
            self.selectable = None if selectable is None else whole_number(selectable)
        self.description, self.numbers = description, Reading.of(numbers)
        self.assume_true_model, self.minimize = bool(assume_true_model), bool(minimize)
        self.no_repeats, self.average_replicates = bool(no_repeats), bool(average_replicates)
        self._check_sizes()

    def replace(self, **changes: Any) -> "Problem":
        """A copy with some of the constructor's arguments changed."""
        arguments = {name: value for name, value in vars(self).items() if name != "max_precision"}
        budget = {} if self.max_precision is None else {"max_precision": self.max_precision}
        return Problem(**{**arguments, "limits": budget, **changes})

    def conditioned_on(self, observations: Iterable[Any]) -> "Problem":
        """The problem of computing the posterior for `observations`, with no step to take."""
        initial = tuple(observations)
        return self.replace(initial=initial, horizon=len(initial), coefficients=None, selector=None)

    def prior(self) -> Prior:
        """The prior on the candidates, for a validated problem."""
        return Prior(self.candidates.points, self.kernel, self.mean, self.added_variance)

    @property
    def extensions(self) -> tuple[str, ...]:
        """The features in use that go beyond the source algorithm."""
        used = {
            "added_variance": self.added_variance is not None,
            "average_replicates": self.average_replicates,
            "minimize": self.minimize,
            "no_repeats": self.no_repeats,
            "noise_per_observation": any(item.noise_variance is not None for item in self.initial),
            "one_hot": bool(self.candidates.categories),
            "selectable": self.selectable is not None,
        }
        return tuple(name for name, present in used.items() if present)

    def to_dict(self) -> dict[str, Any]:
        """A self-contained problem file. A Python oracle is left out."""
        reading = self.numbers
        horizon = self.horizon if isinstance(self.horizon, int) else stored_text(self.horizon, reading)
        options = {
            "assume_true_model": self.assume_true_model or None,
            "minimize": self.minimize or None,
            "no_repeats": self.no_repeats or None,
            "average_replicates": self.average_replicates or None,
            "one_hot": list(self.candidates.categories) or None,
            "selectable": self.selectable,
            "added_variance": None if self.added_variance is None else self.added_variance.to_json(reading),
        }
        optional = {
            "oracle": self.oracle.to_dict(reading) if isinstance(self.oracle, StoredOracle) else None,
            "limits": self.max_precision and {"max_precision": self.max_precision},
            "options": {name: value for name, value in options.items() if value is not None},
        }
        return {
            "format": FORMAT,
            **({"description": self.description} if self.description else {}),
            "numbers": reading.value,
            "candidates": self.candidates.to_json(reading),
            "mean": self.mean.to_json(reading),
            "kernel": self.kernel.to_dict(reading),
            "noise_variance": stored_text(self.noise_variance, reading),
            "horizon": horizon,
            "coefficients": self.coefficients.to_json(reading),
            "initial": [item.to_dict(reading) for item in self.initial],
            "selector": self.selector.to_dict(reading),
            **{name: value for name, value in optional.items() if value},
        }

    def __repr__(self) -> str:
        return f"Problem({len(self.candidates):,} candidates, {self.kernel!r}, horizon={self.horizon})"

    def _arguments(self) -> list[Any]:
        return [self.candidates.for_oracle(index) for index in range(len(self.candidates))]

    def _kernel(self, given: Any) -> Kernel:
        if isinstance(given, Kernel):
            return given
        if not callable(given) or isinstance(given, type):
            raise InputError(
                f"kernel: {shorten(given)} is neither one of certified_gp.kernels nor a function"
            )
        stated.require_at_most(len(self.candidates), stated.TABLE_SIZE, "kernel: the size of the table")
        return Matrix.from_function(given, self._arguments())

    def _observation(self, position: int, given: Any) -> InitialObservation:
        with located(f"initial[{position}]"):
            if isinstance(given, InitialObservation):
                return given
            if isinstance(given, tuple | list) and len(given) == 2:
                given = {"index": given[0], "y": given[1]}
            keys = set(given) - {"noise_variance"} if isinstance(given, Mapping) else None
            if keys not in ({"index", "y"}, {"x", "y"}):
                raise InputError('give (index, y), {"index": ..., "y": ...} or {"x": [...], "y": ...}')
            y, noise = exact(given["y"]), given.get("noise_variance")
            noise = None if noise is None else exact(noise)
            if "index" in given:
                return InitialObservation(whole_number(given["index"]), y, None, noise)
            listed = isinstance(given["x"], list | tuple) or np.ndim(given["x"]) > 0
            values = enumerate(given["x"] if listed else [given["x"]])
            x = tuple(str(v) if column in self.candidates.categories else exact(v) for column, v in values)
            return InitialObservation(self.candidates.find(x), y, x, noise)

    def _check_sizes(self) -> None:
        count = len(self.candidates)
        horizon = self.horizon if isinstance(self.horizon, int) else 0
        stated.require_at_most(
            max(horizon, len(self.initial)), stated.HORIZON, "horizon: the number of steps"
        )
        sites = min(count, horizon)
        stated.require_at_most(sites, stated.SITES, "horizon: the number of sites that the run can visit")
        stated.require_at_most(count * sites, stated.CROSS_ENTRIES, "horizon: candidates × sites")
        if isinstance(self.oracle, TableOracle) and count and len(self.oracle.values) != count:
            raise InputError(f"oracle: the table has {len(self.oracle.values)} values for {count} candidates")
        if self.selectable is not None and not 1 <= self.selectable <= count:
            raise InputError(f"selectable: it must be from 1 to the number of candidates, {count}")


def _per_candidate(values: Any) -> ExactArray:
    array = ExactArray.of(values)
    if array.shape[1:] == (1,):
        return array.take(np.s_[:, 0])
    if len(array.shape) > 1:
        raise InputError("give a number, or one number for each candidate")
    return array


def _max_precision(limits: Mapping[str, Any]) -> int | None:
    for name in set(limits) - {"max_precision"}:
        raise InputError(f"unknown key {shorten(name)}; the only budget is max_precision")
    if limits.get("max_precision") is None:
        return None
    bits = whole_number(limits["max_precision"])
    if not stated.MIN_PRECISION <= bits <= stated.PRECISION:
        raise LimitError(f"max_precision must be from {stated.MIN_PRECISION} to {stated.PRECISION:,} bits")
    return bits
