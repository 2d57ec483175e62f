"""What the regression oracle finds in the installed libraries. It writes oracle.md."""

import math
import runpy
import tempfile
import warnings
from collections import Counter
from functools import partial

import oracle_backends as libraries
import oracle_mutants
from measuring import HERE, cpu_time, machine, seconds, table, write

from certified_gp import testing

EXAMPLE = runpy.run_path(str(HERE.parent / "examples" / "numpy_backend.py"))["backend"]
BOTH = ("rbf", "matern52")
# The title, the back end, its kernels and its type.
RUNS = [
    ("NumPy example", EXAMPLE, BOTH, "float64"),
    ("NumPy example, float32", EXAMPLE, BOTH, "float32"),
    ("scikit-learn", libraries.scikit_learn, BOTH, "float64"),
    ("scikit-optimize", libraries.scikit_optimize, BOTH, "float64"),
    ("george", libraries.george, BOTH, "float64"),
    ("george, control", partial(libraries.george, white_noise=-math.inf), BOTH, "float64"),
    ("GPyTorch", libraries.gpytorch_defaults, BOTH, "float64"),
    ("GPyTorch, control", libraries.adjusted(libraries.gpytorch_defaults), BOTH, "float64"),
    ("GPyTorch, float32", libraries.gpytorch_defaults, BOTH, "float32"),
    ("GPyTorch, float32, control", libraries.adjusted(libraries.gpytorch_defaults), BOTH, "float32"),
    ("BoTorch", libraries.botorch, BOTH, "float64"),
    ("BoTorch, control", libraries.adjusted(libraries.botorch), BOTH, "float64"),
    ("Optuna", libraries.optuna, ("matern52",), "float64"),
    ("Optuna, control", partial(libraries.optuna, stabilizing_noise=0), ("matern52",), "float64"),
]
PACKAGES = ("scipy", "scikit-learn", "scikit-optimize", "george", "torch", "gpytorch", "botorch", "optuna")

OPENING = """# What the regression oracle finds in libraries

`python reports/oracle.py` writes this page. It runs each library as a back end of the
[regression oracle](../docs/testing.md), on the default cases for the RBF and Matérn 5/2 kernels. Picks
follow expected improvement (EI), and the cases with a noise for each observation are included. So is one
float64 case with 810 observations. The case with no observations is left out.

**A failed case is not always a bug.** It proves that a number differs from the exact posterior by more than
the tolerance, which can be as small as 10⁻¹³. Most of the failures below come from safeguards
or approximations that the libraries chose on purpose. The cases are also not scaled, though BoTorch and
Optuna normally standardise the data first, which keeps most users away from their floors.

The libraries get the hyperparameters of each case, and fit nothing. A *control* repeats a run without what
is thought to cause its failures. [`oracle_backends.py`](oracle_backends.py) has the code."""

CAUSES = """## The causes

- **scikit-optimize** has only plain EI, which underflows to 0 far below the best value. The first candidate
  then wins. It also returns a gradient of 0 wherever the standard deviation is below 10⁻⁸, whatever the
  units. Both were read in its source, and have no control.
- **george** adds a white noise of 1.25·10⁻¹² to the diagonal by default. The control sets it to 0.
- **GPyTorch** raises every variance to at least `min_variance`, which is 10⁻¹⁰, or 10⁻⁶ in float32. It raises
  a noise that is given for each observation to `min_fixed_noise`. Past
  `max_cholesky_size`, which is 800, it solves iteratively and estimates the determinant at random, trading
  accuracy for speed. It also expands squared distances into products, which costs a few digits when the
  length scale is short. The control changes all four. What is left is the likelihood's derivative in the
  length scales of an RBF kernel that has one for each column, at coordinates like timestamps. It loses digits
  there, and passes once the coordinates start at 0.
- **BoTorch** keeps to Cholesky factors up to 4,096 observations, so it passes the largest case. It inherits
  `min_variance`, and `min_fixed_noise`, which raises any given noise variance to 10⁻⁶. The control is that of
  GPyTorch. BoTorch's acquisitions still raise each variance to 10⁻¹², which has no
  setting.
- **Optuna** adds 10⁻¹² to the variance inside log EI and log PI. That is visible only at the tightest
  tolerances or in tiny units, and the control sets it to 0. The control's own failures show why the term is
  there: without it, a variance of 0 gives NaN. Its log EI has no series for the farthest tail, and was −∞ for
  a mean 8·10⁸ standard deviations below the best value. These are private classes, and by default its sampler
  keeps the noise variance at 10⁻⁶ or more."""


def chosen_cases(dtype):
    """Every library needs an observation. One case past 800 is enough, since its gradients take long."""
    most = None if dtype == "float64" else 300
    cases = testing.default_cases(
        BOTH, dtype=dtype, acquisition="ei", noise_per_observation=True, max_observations=most
    )
    return [case for case in cases if len(case.y) and not case.name.startswith("rbf/past-800")]


def findings():
    """For each run: the number of cases, the failures, the quantities that were returned, and the causes."""
    cases, found = {dtype: chosen_cases(dtype) for dtype in ("float64", "float32")}, {}
    for title, backend, kernels, dtype in RUNS:
        chosen = [case for case in cases[dtype] if case.name.startswith(kernels)]
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            try:
                testing.assert_backend(backend, chosen, save_to=folder)
                failures, causes = (), ()
            except testing.OracleFailure as error:
                failures, causes = error.failures, error.causes
            found[title] = len(chosen), failures, list(backend(chosen[0].replace())), causes
    return found


def summary(found):
    rows = [
        (title, ", ".join(f"`{name}`" for name in judged), count, len(failures))
        for title, (count, failures, judged, _) in found.items()
    ]
    undecided = sum(
        isinstance(error, testing.Undecided) for _, errors, *_ in found.values() for error in errors
    )
    header = ["back end", "what is judged", "cases", "failed"]
    verdicts = f"Of the failed cases, {undecided} were undecided, and the rest proved wrong."
    return f"{table(header, rows)}\n\n{verdicts}"


def details(found):
    rows = []
    for title, (_, failures, _, causes) in found.items():
        failed = Counter(
            key for error in failures for key in {name.split("/")[0] for name in error.quantities}
        )
        if failed:
            named = [
                cause.replace("A model with this fault gives the same wrong numbers in", "It fits")
                for cause in causes
            ]
            what = ", ".join(f"`{name}` ({count})" for name, count in sorted(failed.items()))
            rows.append((title, what, " ".join(named) or "nothing"))
    return table(["back end", "what failed, and in how many cases", "what the oracle's message adds"], rows)


def largest_case(found):
    error = next((error for error in found["GPyTorch"][1] if "past-800" in error.case), None)
    lines = str(error).splitlines()[:6]
    return (
        "\n".join(["This is how GPyTorch's failure with 810 observations begins:\n\n```text", *lines, "```"])
        if error
        else ""
    )


def times():
    subject = runpy.run_path(str(HERE / "oracle_subject.py"))["backend"]

    def moments(case):
        with warnings.catch_warnings(action="ignore"):
            answer = subject(case)
        return answer["mean"], answer["variance"], answer["pick"]

    rows = []
    for title, run in {
        "means, variances and picks, from `oracle_subject.py`": lambda: testing.assert_backend(
            moments, kernels="matern52"
        ),
        "every quantity, from the NumPy example": lambda: testing.assert_backend(EXAMPLE, kernels="matern52"),
    }.items():
        duration, passed = cpu_time(run, 1)
        rows.append((title, sum(passed.values()), seconds(duration)))
    return table(["run", "cases", "CPU time"], rows)


def main():
    found, mutants = findings(), oracle_mutants.section()
    parts = [OPENING, summary(found), "## Where they fail", details(found), largest_case(found), CAUSES]
    timing = "Each is one run on the default cases of the Matérn 5/2 kernel, from making them to the verdict."
    parts += [mutants, "## How long the oracle takes", timing, times(), machine(*PACKAGES)]
    write("oracle.md", parts)


if __name__ == "__main__":
    main()
