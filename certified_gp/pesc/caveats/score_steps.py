"""The steps that turn predictions into scores, each with its truth from the definition.

Each step is followed by its equations as the papers print them, transcribed from the pages. Symbols are
shortened, and each formula keeps its structure.
"""

import sympy as sp

from certified_gp.pesc.caveats.algebra import (
    Cdf,
    Excess,
    Expression,
    Pdf,
    integral_above,
    integral_below,
    log_density,
)
from certified_gp.pesc.caveats.inputs import require
from certified_gp.pesc.caveats.step import Example, Input, PescStep, Place, Values, control, misprint

mu, v, eta, z = sp.symbols("mu v eta z")
# Task 0 is the objective and tasks 1 to K the constraints. There are M sampled minimisers.
K, M, i, j = sp.symbols("K M i j", integer=True)
variances, conditioned = sp.IndexedBase("v"), sp.IndexedBase("vstar")
TASKS, SAMPLES = (i, 0, K), (j, 0, M - 1)

IMPROVEMENT = PescStep(
    name="improvement",
    definition="The problem is to minimise, so the improvement is the mean of max(0, eta - f) for "
    "f ~ N(mu, v).",
    inputs={"mu": Input("the mean of f(x)"), "v": Input("its variance"), "eta": Input("the incumbent")},
    conditions={"v must not be negative": v >= 0},
    formulas={"z": (eta - mu) / sp.sqrt(v), "improvement": sp.sqrt(v) * (z * Cdf(z) + Pdf(z))},
    truths={"improvement": Excess(-1, eta, mu, v)},
    returns=("improvement",),
    probes=({"mu": 0.25, "v": 2, "eta": 1}, {"mu": 1.5, "v": 0.375, "eta": 0.5}),
)

PRINTED = [
    misprint(
        "M2",
        Place("M", 2, "equation 2"),
        step=IMPROVEMENT,
        printed={"improvement": Excess(1, eta, mu, v)},
        witness={"mu": 0, "v": 1, "eta": 1},
        fault="Equation 1 minimises f, so f - eta should be eta - f. The corrected integral is given in "
        "closed form.",
        effect={"improvement": sp.Symbol("improvement") - eta + mu},
        examples=(Example("f = 0 for certain", {"mu": 0, "v": 0, "eta": 1}),),
        accidents=(Example("eta = mu", {"mu": 1, "v": 1, "eta": 1}),),
    ),
    control("J2", 4, "equation 2", IMPROVEMENT, improvement=sp.sqrt(v) * (z * Cdf(z) + Pdf(z))),
]


def _entropy(spread: Expression) -> Expression:
    """The mean of minus the log density of N(0, spread)."""
    surprise = -log_density(0, v)
    entropy = integral_below(surprise, sp.S.Zero, v) + integral_above(surprise, sp.S.Zero, v)
    return entropy.xreplace({v: spread})


def _complete_variances(values: Values) -> Values:
    tasks, rows = len(values["v"]), values.get("vstar", values["v"].T)
    require(rows.cols == tasks, "each row of vstar must have as many entries as v")
    return {"K": sp.Integer(tasks - 1), "M": sp.Integer(rows.rows)}


_VARIANCES = {"v": Input("the predictive variance of each task, the objective first", rank=1, positive=True)}

ENTROPY = PescStep(
    name="entropy",
    definition="The entropy is the mean of -log p(y), where the tasks are independent Gaussians.",
    inputs=_VARIANCES,
    complete=_complete_variances,
    formulas={"entropy": sp.Sum(sp.log(2 * sp.pi * sp.E * variances[i]), TASKS) / 2},
    truths={"entropy": sp.Sum(_entropy(variances[i]), TASKS)},
    returns=("entropy",),
    probes=({"v": [4]}, {"v": [0.25, 3, 0.625]}),
)

_ENTROPY_CONSTANT = (K + 1) * sp.log(2 * sp.pi * sp.E) / 2
PRINTED += [
    misprint(
        "M8",
        Place("M", 3, "equation 8"),
        step=ENTROPY,
        printed={"entropy": sp.Sum(sp.log(variances[i]), TASKS) + _ENTROPY_CONSTANT},
        witness={"v": [4]},
        fault="Each log variance lacks the factor 1/2. The constant has it, so the printed entropy is not a "
        "multiple of the true one.",
        effect={"entropy": 2 * sp.Symbol("entropy") - _ENTROPY_CONSTANT},
        accidents=(Example("the variances multiply to 1", {"v": [6, "1/2", "1/3"]}),),
    ),
    control(
        "J9",
        14,
        "equation 9",
        ENTROPY,
        entropy=sp.Sum(sp.log(variances[i]) / 2, TASKS) + (K + 1) * sp.log(2 * sp.pi * sp.E) / 2,
    ),
]

SCORE = PescStep(
    name="score",
    definition="The score is the entropy of the independent Gaussian predictions, less its average "
    "once each sampled minimiser is known.",
    inputs=_VARIANCES
    | {"vstar": Input("those variances given each minimiser, a row for each", rank=2, positive=True)},
    complete=_complete_variances,
    formulas={"score": sp.Sum(sp.log(variances[i]) - sp.log(conditioned[j, i]), SAMPLES, TASKS) / (2 * M)},
    truths={
        "score": sp.Sum(_entropy(variances[i]), TASKS)
        - sp.Sum(_entropy(conditioned[j, i]), TASKS, SAMPLES) / M
    },
    returns=("score",),
    probes=({"v": [4], "vstar": [[1.5]]}, {"v": [2, 3], "vstar": [[1, 2.5], [0.75, 3.25], [1.5, 0.5]]}),
)

PRINTED += [
    misprint(
        "M16",
        Place("M", 5, "equation 16"),
        step=SCORE,
        printed={
            "score": sp.Sum(sp.log(variances[i]), TASKS)
            - sp.Sum(sp.log(conditioned[j, i]), TASKS, SAMPLES) / M
        },
        witness={"v": [4], "vstar": [[1]]},
        fault="The factor 1/2 is missing throughout. Every score is doubled, so the maximiser is unchanged.",
        effect={"score": 2 * sp.Symbol("score")},
        accidents=(Example("the score is 0", {"v": [2], "vstar": [[1], [4]]}),),
    ),
    control(
        "J13",
        15,
        "equations 12 and 13",
        SCORE,
        score=sp.Sum(sp.log(variances[i]) / 2 - sp.log(conditioned[j, i]) / 2, SAMPLES, TASKS) / M,
    ),
]
