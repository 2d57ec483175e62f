"""The posteriors of a run, which is a list of stretches. In a stretch there is one GP, and data only grow.

A new fit or a correction starts a new stretch. A run with neither is one stretch, and each of its
observations costs one more row.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from certified_gp.gp.posterior import Datum, Posterior, Solver, admit
from certified_gp.gp.prior.prior import Prior
from certified_gp.judging.lists.selection import Selection
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import finite
from certified_gp.records import Observation, Step, Stop
from certified_gp.search.conditioning import solver_for
from certified_gp.search.fitting.fitter import FitModel, Measured, fittable, with_values
from certified_gp.search.problem.events import Assumed, Fitted, Ledger, Picked
from certified_gp.search.problem.outcome import Outcome
from certified_gp.search.problem.problem import Problem
from certified_gp.search.selectors import selection_for
from certified_gp.status import Backend


def given_model(problem: Problem) -> FitModel:
    """The model of a valid problem that asks for refits."""
    if problem.mean.shape:
        raise InputError("refit fits a constant mean, so give one number as the mean")
    return FitModel(fittable(problem.kernel), finite(problem.noise_variance), finite(problem.mean.at()))


def fitted_model(problem: Problem, fitted: Fitted) -> FitModel:
    kernel = with_values(fittable(problem.kernel), fitted.lengthscale, fitted.variance)
    return FitModel(kernel, fitted.noise_variance, fitted.mean)


def with_fit(problem: Problem, fitted: Fitted | None) -> Problem:
    return problem if fitted is None else problem.replace(**fitted_model(problem, fitted)._asdict())


class Stretches:
    """Follows a ledger. `fault` is the reason why the problem is inadmissible, if it is."""

    def __init__(self, problem: Problem, backend: Backend, ledger: Ledger) -> None:
        self._problem, self._backend, self._ledger = problem, backend, ledger
        self._solver = solver_for(problem, backend)
        self.fault = self._solver if isinstance(self._solver, Stop) else None
        self._stretch: tuple[Fitted | None, int] = (None, 0)
        self._observed: Posterior | Stop | None = None
        self._assumed: list[tuple[Datum, Posterior]] = []
        self.last_valid: Posterior | None = None

    @property
    def noise_variance(self) -> Fraction:
        fitted = self._ledger.fitted
        return finite(self._problem.noise_variance) if fitted is None else fitted.noise_variance

    def data(self) -> list[Measured]:
        """The trace, with the noise variance of each initial observation that has its own."""
        noises = {n: item.noise_variance for n, item in enumerate(self._problem.initial)}
        own = {n: finite(noise) for n, noise in noises.items() if noise is not None}
        return [(index, y, own.get(n)) for n, (index, y) in enumerate(self._ledger.trace)]

    def observed(self) -> Posterior | Stop:
        """The posterior given the trace, under the latest model."""
        ledger, noise = self._ledger, self.noise_variance
        if self._stretch != (ledger.fitted, ledger.corrections):
            self._observed = self.last_valid = None
            self._solver = self._new_solver()
            self._stretch = ledger.fitted, ledger.corrections
        if isinstance(self._solver, Stop):
            return self._solver
        if self._observed is None:
            self._assumed = []
            self._observed = self._solver.posterior(
                [(index, y, noise if own is None else own) for index, y, own in self.data()]
            )
        while isinstance(self._observed, Posterior):
            self.last_valid = self._observed
            if self._observed.t == len(ledger.trace):
                break
            self._assumed = []
            self._observed = self._observed.after(*ledger.trace[self._observed.t], noise)
        return self._observed

    def assuming(self, failed: Assumed | None, stand_ins: Sequence[Observation] = ()) -> Posterior | Stop:
        """The posterior as if the `failed` candidates' value, and then the stand-ins, had been observed too.

        The posteriors on the way are kept, since the next pick of a batch extends the last of them.
        """
        posterior = self.observed()
        data = [(index, failed.y, failed.noise_variance) for index in failed.indices] if failed else []
        data += [(*item, self.noise_variance) for item in stand_ins]
        for position, datum in enumerate(data):
            if position < len(self._assumed) and self._assumed[position][0] == datum:
                posterior = self._assumed[position][1]
            elif isinstance(posterior, Posterior):
                del self._assumed[position:]
                if isinstance(posterior := posterior.after(*datum), Posterior):
                    self._assumed.append((datum, posterior))
        return posterior

    def _new_solver(self) -> Solver | Stop:
        problem, ledger = self._problem, self._ledger
        if self.fault or ledger.fitted is None:
            return solver_for(problem, self._backend)
        kernel, _, mean = fitted_model(problem, ledger.fitted)
        prior = Prior(problem.candidates.points, kernel, ExactArray.of(mean), problem.added_variance)
        return admit(prior, self._backend, problem.max_precision, expected_rows=ledger.t + 1)


class Stage(NamedTuple):
    """A posterior of a finished run, the data behind it, and the step that was judged on it, if any.

    The data are the measured `trace`, any `assumption` on failures, and `stand_ins` for picks that waited.
    `extends` says that the model is that of the stage before, and that the history has only grown since.
    """

    posterior: Posterior
    trace: Sequence[Observation]
    failed: Sequence[int]
    assumption: Assumed | None
    stand_ins: Sequence[Observation]
    selection: Selection | None
    step: Step | None
    extends: bool


def stages(outcome: Outcome) -> Iterator[Stage]:
    """One for each of `judged_steps` and for a stop at the threshold. Then the state, if it differs."""
    problem, steps = outcome.problem, iter(outcome.steps)
    ledger = Ledger.of(problem.initial_trace())
    stretches = Stretches(problem, outcome.backend, ledger)
    before: Posterior | None = None

    def stage(
        posterior: Posterior | Stop, stand_ins: list[Observation], step: Step | None, scored: bool
    ) -> Stage:
        nonlocal before
        if isinstance(posterior, Stop):
            raise TypeError("a step was judged without a posterior")
        extends = before is not None and before.solver is posterior.solver
        if extends and before is not None and outcome.is_campaign:
            extends = posterior.history.observations[: before.t] == before.history.observations
        before = posterior
        trace = ledger.trace[: posterior.t]
        selection = selection_for(problem, posterior, trace + stand_ins, ledger.barred) if scored else None
        assumption = ledger.assumption if scored else None
        return Stage(posterior, trace, tuple(ledger.failed), assumption, stand_ins, selection, step, extends)

    for event in outcome.events:
        if isinstance(event, Picked):
            stand_ins = ledger.stand_ins(event.assumed)
            yield stage(stretches.assuming(ledger.assumption, stand_ins), stand_ins, next(steps), True)
        ledger.add(event)
    if outcome.state is not None:
        stretches.observed()
        stop, last = outcome.stop, stretches.last_valid
        if stop.refused or stop.best:
            yield stage(stretches.assuming(ledger.assumption), [], stop.refused, True)
        if last is not None and last is not before:
            yield stage(last, [], None, False)
