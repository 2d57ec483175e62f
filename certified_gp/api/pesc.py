"""PESC's entry points, and its results with the ways to save and show them."""

from collections.abc import Callable
from pathlib import Path

from certified_gp.formats.writing import write_text
from certified_gp.numbers.exact.scalars import counted
from certified_gp.pesc import results, scoring, search
from certified_gp.pesc.formulas import CORRECTED, Formulas
from certified_gp.pesc.problem import PescProblem
from certified_gp.pesc.results import Tasks
from certified_gp.report import pesc_summary
from certified_gp.report.spreadsheet import csv_text


class Run(results.RunOutcome):
    """A whole search: its `status`, the `trace` of its steps, and the `recommendation`."""

    def save_report(self, path: str | Path) -> None:
        """Write one web page that needs no network."""
        from certified_gp.report.pesc_page import run_page

        write_text(path, run_page(self))

    def to_csv(self, path: str | Path | None = None) -> str:
        """The steps as CSV text, which is also written to `path` if one is given."""
        return csv_text(pesc_summary.run_rows(self), path)

    def _repr_html_(self) -> str:
        from certified_gp.report.pesc_page import run_page

        return run_page(self, in_notebook=True)

    def __str__(self) -> str:
        return pesc_summary.run_summary(self)

    def __repr__(self) -> str:
        return f"Run({self.status}, {self.reason}, {counted(len(self.trace), 'step')})"


class Scores(results.ScoresOutcome):
    """Each task's score at each candidate: `values` as doubles, and `enclosures` if they are certified."""

    def save_report(self, path: str | Path, tasks: Tasks = None) -> None:
        """Write one web page that needs no network. `tasks` are those that count, by default all."""
        from certified_gp.report.pesc_page import scores_page

        write_text(path, scores_page(self, tasks))

    def to_csv(self, path: str | Path | None = None, tasks: Tasks = None) -> str:
        """Every candidate's scores as CSV text, which is also written to `path` if one is given."""
        return csv_text(pesc_summary.score_rows(self, tasks), path)

    def _repr_html_(self) -> str:
        from certified_gp.report.pesc_page import scores_page

        return scores_page(self, None, in_notebook=True)

    def __str__(self) -> str:
        return pesc_summary.scores_summary(self, None)

    def __repr__(self) -> str:
        return f"Scores({self.status}, {self.reason}, {counted(len(self.candidates), 'candidate')})"


def run(
    problem: PescProblem,
    *,
    on_step: Callable[[results.RunStep], None] | None = None,
    formulas: Formulas = CORRECTED,
) -> Run:
    """Take `problem.steps` steps, each at the highest score, and recommend a candidate.

    A step observes all tasks, or one if the problem is decoupled. A decoupled run first observes the
    objective until it has `problem.opening` inputs. The scores are uncertified. Given `minimizers` serve the
    first step only. If a task has no noise, the run stops early once the minimiser is identified. `formulas`
    is for studying a misprint.

    **Runs without noise.** With little or no noise, the model soon knows x*, and every score falls to 0.
    Once no score is above 10⁻⁹, a run bounds the probability that its sampled x* is no minimiser. The bound
    adds the probability that x* breaks a constraint and, for each other candidate, the probability that it
    is feasible and lower.

    - If some task has the noise variance 0 and that bound is at most 10⁻⁹, the run ends `complete` with the
      reason `minimizer-identified`. This is computed in floating point, and it is a statement about the
      model: a kernel that is too smooth can be sure and wrong.
    - Otherwise the run observes the value that bears on the largest term of the bound. So a constraint
      within rounding of 0 is measured rather than guessed. With noise in every task, a run takes all of its
      steps.

    A value that the model fixes exactly is never observed. Where observations are too close together for
    doubles, the posterior is computed with more bits and then rounded. Nothing is added to the noise.
    """
    return Run(**vars(search.run(problem, on_step=on_step, formulas=formulas)))


def score(
    problem: PescProblem, *, certify: bool = True, on_minimizer: Callable[[int], None] | None = None
) -> Scores:
    """Each task's PESC score at each candidate, or the status that says why there are none.

    Certified scores enclose the approximation's value at a true fixed point of EP. They say nothing about
    the mutual information that it approximates. `on_minimizer` is told how many minimisers are proved.
    """
    return Scores(**vars(scoring.score(problem, certify=certify, on_minimizer=on_minimizer)))
