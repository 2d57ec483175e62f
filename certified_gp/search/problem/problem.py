"""A search problem, stored exactly. Whether it is admissible is for the algorithm's validation to say."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from certified_gp.acquisitions import UCB
from certified_gp.acquisitions.base import Acquisition
from certified_gp.acquisitions.registry import acquisition_of
from certified_gp.domains.candidates import Candidates
from certified_gp.gp.model import number_or_list
from certified_gp.gp.prior.precision import checked_precision
from certified_gp.gp.prior.prior import Prior
from certified_gp.kernels.definitions import Kernel, Matrix
from certified_gp.numbers.exact import limits as stated
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import (
    Number,
    Reading,
    counted,
    exact,
    shorten,
    stored_text,
    whole_number,
)
from certified_gp.records import Observation
from certified_gp.search.problem import matching
from certified_gp.search.problem.coefficients import Coefficients
from certified_gp.search.problem.matching import Coordinates
from certified_gp.search.problem.options import OPTIONS, ProblemOptions
from certified_gp.search.problem.oracles import StoredOracle, TableOracle, oracle_of
from certified_gp.search.problem.selectors import selector_of

FORMAT = "certified-gp/problem/1"


@dataclass(frozen=True)
class InitialObservation:
    """`index` is None until a candidate is found at `x`. `noise_variance` overrides the problem's."""

    index: int | None
    y: Number
    x: Coordinates | None = None
    noise_variance: Number | None = None

    def to_dict(self, reading: Reading) -> dict[str, Any]:
        document: dict[str, Any] = {"index": self.index}
        if self.index is None:
            document = {"x": _stored(self.x or (), reading)}
        document["y"] = stored_text(self.y, reading)
        if self.noise_variance is not None:
            document["noise_variance"] = stored_text(self.noise_variance, reading)
        return document


class Problem(ProblemOptions):
    """The inputs of the search. Floats mean their exact binary value, and strings what they spell.

    `Problem` takes these forms of input:

    - `candidates`: numbers, rows, a NumPy array, a pandas frame, a tensor, or `Candidates.grid(axis, ...)`.
    - `kernel`: `Constant`, `RBF`, `Matern`, `RationalQuadratic`, `Periodic`, `ExpSineSquared`, `Polynomial`,
      `Tanimoto` or `Matrix` from `certified_gp.kernels`, combined with `+`, `-`, `*` and numbers; or a
      function of two candidates, which is tabulated.
    - `mean`: a number, one for each candidate, or a function, which is tabulated.
    - `horizon`: the final length of the trace, initial data included.
    - `acquisition`: `UCB()`, `EI()` or `PI()` from `certified_gp.acquisitions`, or `"ucb"`, `"ei"` or
      `"pi"`.
    - `coefficients`: for UCB only: b, a list with one b for each history length, `{"beta": ...}`, or
      `{"schedule": "gp-ucb", "delta": 0.1}`.
    - `initial`: pairs `(index, y)`, such as an earlier `result.trace`, or `{"x": ..., "y": ...}`.
    - `oracle`: a function `(index, x)`, one value for each candidate, or `{"type": "sequence", "values":
      [...]}`.

    `failed` has the coordinates of candidates whose experiments failed, which are never picked. `target`
    names the observed quantity, and changes no number. These options are further keywords:

    - `minimize`: seeks the least value instead of the largest.
    - `refit`: fits the model again as data arrive; the fit is recorded, and is not certified.
    - `no_repeats`: never picks coordinates that the trace already holds.
    - `average_replicates`: a table oracle answers with the exact mean of all rows with the picked
      coordinates.
    - `one_hot = [columns]`: these columns, by name or position, hold labels. Each becomes one 0/1 column for
      each label, in order of appearance; `dims` and `lengthscale` count the columns after that.
    - `selectable = n`: only the first n candidates can be picked, so that the others can carry initial data.
    - `added_variance`: a number, or one for each candidate, that is added to the posterior variance in the
      scores and the state.
    - `stop_below = τ`: with `ei` or `pi`, ends the run as `complete` once no candidate that may be picked
      scores above τ. With `refit`, it waits for enough data.

    Kernels and problems cannot be changed once they are made, because results and certificates refer to
    them. `problem.replace(horizon=20)` gives a changed copy. If you replace the candidates, initial
    observations stay at their coordinates, and a mean or kernel that you gave as a function is tabulated
    again. A table of values belongs to the old candidates, so you must give it again.
    """

    def __init__(
        self,
        *,
        candidates: Any,
        kernel: Any,
        noise_variance: Any,
        horizon: Any,
        coefficients: Any = None,
        acquisition: Any = None,
        mean: Any = 0,
        initial: Iterable[Any] = (),
        failed: Iterable[Any] = (),
        oracle: Any = None,
        selector: Any = None,
        limits: Mapping[str, Any] | None = None,
        description: str = "",
        target: str = "",
        numbers: Reading = Reading.EXACT,
        one_hot: Sequence[int | str] = (),
        **options: Any,
    ) -> None:
        with located("acquisition"):
            rule = acquisition_of(UCB() if acquisition is None else acquisition)
            if rule.minimize and options.get("minimize") is False:
                raise InputError("it minimises, but the problem has minimize=False")
            if rule.uses_coefficients and (own := rule.own_coefficients()) is not None:
                if coefficients is not None:
                    raise InputError("give b in one place only: as UCB(kappa), or as coefficients")
                coefficients = own
        super().__init__({**options, "minimize": True} if rule.minimize else options)
        self.acquisition: Acquisition = UCB() if rule.uses_coefficients else rule.replace(minimize=False)
        with located("candidates"):
            self.candidates = Candidates.of(candidates, one_hot)
        # They are kept so that they can be tabulated again on other candidates.
        self._functions = {
            name: given for name, given in (("kernel", kernel), ("mean", mean)) if callable(given)
        }
        self.kernel = self._kernel(kernel)
        with located("mean"):
            self.mean = number_or_list([mean(x) for x in self._arguments()] if callable(mean) else mean)
        with located("noise_variance"):
            self.noise_variance = exact(noise_variance)
        with located("horizon"):
            number = exact(horizon)
            whole = not isinstance(number, float) and number.denominator == 1
            self.horizon: int | Number = int(number) if whole else number
        with located("coefficients"):
            self.coefficients = Coefficients.of(coefficients)
        self.initial = self._placed([self._observation(*item) for item in enumerate(initial)])
        with located("failed"):
            self.failed = tuple(matching.coordinates(self.candidates, x) for x in failed)
            self._failed_indices = self._listed(self.failed)
        with located("oracle"):
            self.oracle = oracle_of(oracle)
        with located("selector"):
            self.selector = selector_of(selector)
        with located("limits"):
            self.max_precision = _max_precision(limits or {})
        self.description, self.target, self.numbers = str(description), str(target), Reading.of(numbers)
        self._check_parts()

    def replace(self, **changes: Any) -> "Problem":
        """A copy with some of the constructor's arguments changed.

        With new `candidates`, initial observations and failures stay at their coordinates, and functions are
        tabulated again. Columns that have names are matched by name.
        """
        arguments = {
            name: value for name, value in vars(self).items() if name[0] != "_" and name not in OPTIONS
        }
        arguments |= {"limits": {"max_precision": arguments.pop("max_precision")}, **self.options}
        if (
            isinstance(rule := changes.get("acquisition"), Acquisition)
            and rule.own_coefficients() is not None
        ):
            arguments["coefficients"] = None
        if "candidates" in changes:
            with located("candidates"):
                changes["candidates"] = Candidates.of(changes["candidates"], changes.pop("one_hot", ()))
            self._require_no_stale_table(changes)
            arguments |= self._on_other_candidates(changes)
        problem = Problem(**{**arguments, **changes})
        problem._functions.update({name: f for name, f in self._functions.items() if name not in changes})
        return problem

    @property
    def uses_coefficients(self) -> bool:
        return self.acquisition.uses_coefficients

    @property
    def failed_indices(self) -> tuple[int, ...]:
        """The first candidate at each of the coordinates in `failed`."""
        return self._failed_indices

    def initial_trace(self) -> list[Observation]:
        """The initial data. One that is invalid is left out, for the validation to report."""
        size = len(self.candidates)
        given = ((item.index, item.y) for item in self.initial if item.index is not None)
        return [Observation(index, y) for index, y in given if 0 <= index < size and isinstance(y, Fraction)]

    def conditioned_on(self, observations: Iterable[Any]) -> "Problem":
        """The problem of computing the posterior for `observations`, with no step to take."""
        initial = tuple(observations)
        return self.replace(
            initial=initial, horizon=len(initial), coefficients=None, selector=None, failed=()
        )

    def prior(self) -> Prior:
        """The prior on the candidates, for a validated problem."""
        return Prior(self.candidates.points, self.kernel, self.mean, self.added_variance)

    @property
    def extensions(self) -> tuple[str, ...]:
        """The features in use that go beyond the source algorithm."""
        return tuple(self.extension_meanings())

    def extension_meanings(self) -> dict[str, str]:
        """Each of `extensions`, with a phrase that says what it does."""
        used = {name: OPTIONS[name].meaning for name in self.options if OPTIONS[name].changes_the_run}
        if not self.uses_coefficients:
            used[self.acquisition.title.replace(" ", "_")] = f"the score is the {self.acquisition.title}"
        if any(item.noise_variance is not None for item in self.initial):
            used["noise_per_observation"] = "some initial observations have their own noise variance"
        if self.candidates.categories:
            used["one_hot"] = "each label of a text column becomes a column of zeros and ones"
        return dict(sorted(used.items()))

    def to_dict(self) -> dict[str, Any]:
        """A self-contained problem file. A Python oracle is left out."""
        reading = self.numbers
        horizon = self.horizon if isinstance(self.horizon, int) else stored_text(self.horizon, reading)
        options = {name: OPTIONS[name].stored(value, reading) for name, value in self.options.items()}
        options["one_hot"] = list(self.candidates.categories) or None
        optional = {
            "target": self.target,
            "failed": [_stored(x, reading) for x in self.failed],
            "acquisition": None if self.uses_coefficients else self.acquisition.to_dict(reading),
            "oracle": self.oracle.to_dict(reading) if isinstance(self.oracle, StoredOracle) else None,
            "limits": self.max_precision and {"max_precision": self.max_precision},
            "options": {name: value for name, value in options.items() if value is not None},
        }
        return {
            "format": FORMAT,
            **({"description": self.description} if self.description else {}),
            "numbers": reading.value,
            "candidates": self.candidates.to_json(reading),
            **({"columns": list(self.candidates.names)} if self.candidates.names else {}),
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
        return (
            f"Problem({counted(len(self.candidates), 'candidate')}, {self.kernel!r}, horizon={self.horizon})"
        )

    def __getstate__(self) -> dict[str, Any]:
        # A local function cannot be pickled. Its table stays.
        return {**vars(self), "_functions": {}}

    def _on_other_candidates(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that refer to the candidates, for new ones."""
        new, arguments = changes["candidates"], dict[str, Any](self._functions)
        has_sites = any(getattr(self, name) and name not in changes for name in ("initial", "failed"))
        with located("candidates"):
            order = matching.moved_columns(self.candidates, new, required=has_sites)
        if order is not None:
            for name in {*self._functions, *["oracle"] * callable(self.oracle)} - changes.keys():
                raise InputError(f"{name}: it reads the columns in their old order, so give {name} again")
            arguments["kernel"] = matching.kernel_for(self.kernel, self.candidates, order)

        def moved(x: Sequence[Number | str]) -> Coordinates:
            return tuple(x[column] for column in order) if order and len(x) == len(order) else tuple(x)

        def placed(item: InitialObservation) -> InitialObservation:
            listed = item.index is not None and 0 <= item.index < len(self.candidates)
            x = self.candidates.given(item.index or 0) if listed else item.x
            return item if x is None else replace(item, x=moved(x))

        # A site that is no longer listed cannot be picked anyway.
        failed = list(map(moved, self.failed))
        failed = [x for x, at in zip(failed, matching.find_all(new, failed), strict=True) if at is not None]
        return {**arguments, "initial": map(placed, self.initial), "failed": failed}

    def _require_no_stale_table(self, changes: Mapping[str, Any]) -> None:
        """A table of another length is reported anyway, but one of the same length would pass unseen."""
        old, new = self.candidates, changes["candidates"]
        if len(new) != len(old) or matching.are_same(new, old):
            return
        tables = {
            "mean": bool(self.mean.shape),
            "kernel": self.kernel.has_table,
            "oracle": isinstance(self.oracle, TableOracle),
            **{name: isinstance(v, ExactArray) and bool(v.shape) for name, v in self.options.items()},
        }
        for name, is_table in tables.items():
            if is_table and name not in changes and name not in self._functions:
                raise InputError(
                    f"{name}: its values belong to the old candidates, so give {name} again with the new ones"
                )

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
        if isinstance(given, InitialObservation):
            return given
        with located(f"initial[{position}]"):
            if isinstance(given, tuple | list) and len(given) == 2:
                given = {"index": given[0], "y": given[1]}
            keys = set(given) - {"noise_variance"} if isinstance(given, Mapping) else None
            if keys not in ({"index", "y"}, {"x", "y"}):
                raise InputError('give (index, y), {"index": ..., "y": ...} or {"x": [...], "y": ...}')
            y, noise = exact(given["y"]), given.get("noise_variance")
            noise = None if noise is None else exact(noise)
            if "index" in given:
                return InitialObservation(whole_number(given["index"]), y, None, noise)
            return InitialObservation(None, y, matching.coordinates(self.candidates, given["x"]), noise)

    def _placed(self, initial: list[InitialObservation]) -> tuple[InitialObservation, ...]:
        """Each one that has coordinates gets the index of a candidate there."""
        sites = [item.x for item in initial if item.x is not None]
        former = [item.index for item in initial if item.x is not None]
        found = iter(matching.find_all(self.candidates, sites, former))
        return tuple(item if item.x is None else replace(item, index=next(found)) for item in initial)

    def _listed(self, sites: Sequence[Coordinates]) -> tuple[int, ...]:
        found = matching.find_all(self.candidates, sites)
        if None in found:
            shown = shorten(_stored(sites[found.index(None)], Reading.EXACT))
            raise InputError(f"no candidate has the coordinates {shown}")
        return tuple(index for index in found if index is not None)

    def _check_parts(self) -> None:
        count = len(self.candidates)
        horizon = self.horizon if isinstance(self.horizon, int) else 0
        stated.require_at_most(
            max(horizon, len(self.initial)), stated.HORIZON, "horizon: the number of steps"
        )
        sites = min(count, horizon)
        stated.require_at_most(sites, stated.SITES, "horizon: the number of sites that the run can visit")
        stated.require_at_most(count * sites, stated.CROSS_ENTRIES, "horizon: candidates × sites")
        if isinstance(self.oracle, TableOracle) and count and len(self.oracle.values) != count:
            values = counted(len(self.oracle.values), "value")
            raise InputError(f"oracle: the table has {values} for {counted(count, 'candidate')}")
        if self.selectable is not None and not 1 <= self.selectable <= count:
            raise InputError(f"selectable: it must be from 1 to the number of candidates, {count}")
        if self.stop_below is not None and (self.stop_below < 0 or not self.acquisition.is_nonnegative):
            raise InputError("stop_below: give a number, 0 or more, and the acquisition ei or pi")


def _stored(x: Coordinates, reading: Reading) -> list[str]:
    return [value if isinstance(value, str) else stored_text(value, reading) for value in x]


def _max_precision(limits: Mapping[str, Any]) -> int | None:
    for name in set(limits) - {"max_precision"}:
        raise InputError(f"unknown key {shorten(name)}; the only budget is max_precision")
    return checked_precision(limits.get("max_precision"))
