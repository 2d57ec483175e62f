"""Single calls of the Python interface, on small and large inputs, for the performance report."""

import itertools
import sys
from functools import partial

import numpy as np
import workloads
from baselines import sklearn_loop, sklearn_model
from measuring import seconds, table, timed
from scipy.stats import norm

import certified_gp as cgp


def _fitted(data):
    return sklearn_model(data).fit(data.points[: data.initial], data.values[: data.initial])


def _conditioned(data):
    gp = cgp.GP(cgp.kernels.Matern(data.nu, data.lengthscale), data.noise_variance)
    return gp.condition(data.points[: data.initial], data.values[: data.initial])


def _read(make):
    return [list(row) for row in make()]


def _posterior_calls(observed, count):
    """Each row is a call, our way, scikit-learn's way, and the most that the ratio may be."""
    data = workloads.Workload("", *workloads.waves(observed + count), 2.5, 0.5, 1e-3, observed, observed)
    points, ours, theirs = data.points[observed:], partial(_conditioned, data), partial(_fitted, data)

    def moments():
        return theirs().predict(points, return_std=True)

    def joint():
        return theirs().predict(points, return_cov=True)

    def improvement():
        mean, deviation = moments()
        u = (mean - data.values[:observed].max()) / deviation
        return (deviation * (u * norm.cdf(u) + norm.pdf(u))).argmax()

    def one_by_one(predict):
        return [predict(point[None]) for point in points[:20]]

    yield "`predict`, `digits=None`", lambda: ours().predict(points, None), moments, None
    yield "`predict`", lambda: ours().predict(points), moments, None
    yield "`choose`, EI", lambda: cgp.choose(ours(), "ei", points), improvement, None
    if count > 1000:
        return
    yield "`condition` and its `status`", lambda: ours().status, theirs, None
    yield "`log_likelihood`", lambda: ours().log_likelihood(), theirs, None
    yield (
        "20 calls of `predict` for one point, `digits=None`",
        lambda: one_by_one(partial(ours().predict, digits=None)),
        lambda: one_by_one(partial(theirs().predict, return_std=True)),
        None,
    )
    for words, digits, target in ((", `digits=None`", None, 5), ("", 15, 50)):

        def covariance(digits=digits):
            return ours().covariance(points, digits=digits)

        yield f"`covariance`{words}", covariance, joint, target if observed == 600 else None
        yield f"`covariance`{words}, and reading every entry", partial(_read, covariance), joint, None


def _grid_calls():
    """A factorial design with one value everywhere, where many scores tie or nearly tie."""
    levels = np.array(list(itertools.product(range(19), repeat=3)))
    levels = levels[np.argsort((levels % 2).any(axis=1), kind="stable")]
    for words, points, length in (("whole numbers", levels * 1.0, 9), ("doubles", levels / 18, 0.5)):
        data = workloads.Workload("", points, np.ones(len(points)), 2.5, length, 0.01, 1003, 1000)
        name = f"`run`, 3 picks on a grid of {words}"
        yield name, lambda data=data: cgp.run(data.problem()), partial(sklearn_loop, data), None


def single_calls():
    """The numbers of observations and of points, and then the row."""
    groups = [(t, count, _posterior_calls(t, count)) for t, count in ((20, 100), (600, 400), (50, 100_000))]
    for observed, count, group in [*groups, (1000, 19**3, _grid_calls())]:
        yield from ((observed, count, *row) for row in group)


def large_search():
    workload = workloads.hartmann(100_000, 60, no_repeats=True)
    return lambda: cgp.run(workload.problem())


RESULT_CALLS = {
    "reading every enclosure of `state`": lambda result: [*result.state.mean, *result.state.variance],
    "`to_dict`": lambda result: result.to_dict(),
    "`certificate`": lambda result: result.certificate(),
    "`to_csv`": lambda result: result.to_csv(),
    "`posterior(problem, trace).mean`": lambda result: cgp.posterior(result.problem, result.trace).mean,
}


def _result_rows():
    search, result = timed(large_search(), runs=3)
    times = {name: timed(partial(call, result), runs=1)[0] for name, call in RESULT_CALLS.items()}
    return search, [[name, seconds(time), f"{time / search:.2g}"] for name, time in times.items()]


def calls():
    rows, ratios = [], []
    for observed, count, name, ours, theirs, target in single_calls():
        mine, other = timed(ours, runs=3)[0], timed(theirs, runs=3)[0]
        met = "" if target is None else f"{target}: {'met' if mine <= target * other else '**missed**'}"
        sizes = [f"{observed:,}", f"{count:,}"]
        rows.append([name, *sizes, seconds(mine), seconds(other), f"{mine / other:,.1f}", met])
        ratios.append(mine / other)
        print(*rows[-1], sep="; ", file=sys.stderr)
    worst, (search, results) = rows[np.argmax(ratios)], _result_rows()
    header = ["call", "observations", "points", "certified", "scikit-learn", "ratio", "target"]
    return f"""## Single calls

The median over these {len(rows)} rows is {np.median(ratios):.1f} times the time of scikit-learn. The largest
ratio is {worst[5]}, for {worst[0]}, with {worst[1]} observations.

Both sides start from the data, so conditioning is included. The points are random in four dimensions, with
the Matérn 5/2 kernel, ℓ = 0.5 and σ² = 10⁻³. A call gives 15 digits unless its row says otherwise. An exact
number is made only when it is read. On the grids, a 10³ factorial design was observed with one value
everywhere, so that many scores tie or nearly tie. Each time is the median of up to three runs.

{table(header, rows)}

The next calls are on the result of Hartmann-6 with M = 10⁵, N = 60 and no repeats. Each was timed once.
The search itself took {seconds(search)}.

{table(["call", "time", "in units of the search"], results)}"""
