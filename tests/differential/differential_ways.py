"""Every way to ask a question, through the public interface alone. To add one, put a function in `WAYS`."""

import json
from fractions import Fraction

from differential_questions import dot
from differential_truth import RESOLUTION, mp, number

import certified_gp as cgp

BUDGET = 3000


def kernel_of(written):
    kind = "RBF" if written["type"] == "rbf" else written["type"].title().replace("_", "")
    if "kernels" in written:
        return getattr(cgp.kernels, kind)(list(map(kernel_of, written["kernels"])))
    return getattr(cgp.kernels, kind)(**{key: value for key, value in written.items() if key != "type"})


def posterior_of(model):
    gp = cgp.GP(kernel_of(model.kernel), model.noise, model.mean, slopes=model.slopes)
    return gp.condition(list(map(list, model.x)), list(model.y))


def acquisition_of(score):
    return getattr(cgp.acquisitions, type(score).__name__)(**score.arguments())


def box_of(domain):
    low, high, discrete = [], [], {"integer": [], "categorical": [], "steps": {}, "values": {}}
    for start, column in domain.placed():
        low += column.low
        high += column.high
        match column.kind:
            case "integer":
                discrete["integer"].append(start)
            case "one-hot":
                discrete["categorical"].append(list(range(start, start + column.width)))
            case "steps":
                discrete["steps"][start] = column.spacing
            case "values":
                discrete["values"][start] = [value for (value,) in column.rows]
    rows = {
        name: [(a, b) for a, b, is_equality in domain.constraints if is_equality == kind]
        for name, kind in (("inequalities", False), ("equalities", True))
    }
    return cgp.Box(low, high, **discrete, **rows, excluded=domain.excluded)


def logged_model(model):
    return {
        "kernel": model.kernel,
        "x": model.x,
        "y": model.y,
        "noise_variance": model.noise,
        "prior_mean": model.mean,
        "slopes": model.slopes,
    }


def logged_restrictions(domain):
    def term(a, column):
        return [dot(a, row) for row in column.rows] if "labels" in logged_column(column) else a[0]

    def value(x, column):
        return str(column.rows.index(x)) if "labels" in logged_column(column) else x[0]

    def by_column(function, values):
        return [function(values[start : start + column.width], column) for start, column in domain.placed()]

    constraints = [
        {"terms": by_column(term, a), "equals" if is_equality else "at_most": b}
        for a, b, is_equality in domain.constraints
    ]
    return {"linear_constraints": constraints, "excluded": [by_column(value, x) for x in domain.excluded]}


def logged_column(column):
    """Steps are given as labels, because a log's stepped numbers stand for a library's doubles."""
    if column.kind in ("integer", "continuous"):
        return {"low": column.low[0], "high": column.high[0], "step": 1 if column.kind == "integer" else None}
    return {"labels": list(map(str, range(len(column.rows)))), "reads": column.rows}


def audit_arguments(asking, on_box):
    """The arguments of `audit`, and the pick as a point."""
    question, model = asking.question, asking.question.model
    pick = (on_box and question.stray) or question.points[question.pick]
    options = {
        "X": list(map(list, model.x)),
        "y": list(model.y),
        "noise_variance": model.noise,
        "prior_mean": model.mean,
        "acquisition": acquisition_of(question.score),
        "chosen": list(pick) if on_box else question.pick,
        "tolerance": asking.tolerance(pick, on_box),
    }
    domain = box_of(question.domain) if on_box else list(map(list, question.points))
    return (kernel_of(model.kernel), domain), options, pick


def audit_log(path):
    """The one step of a log, and its certificate if it has one."""
    (step,) = cgp.audit_logs(path, budget=BUDGET, certificates=path.with_suffix("")).steps
    if step.error is not None:
        raise cgp.InputError(step.error)
    return step, [json.loads(file.read_bytes()) for file in path.with_suffix("").glob("*.json")]


def by_run(asking):
    question, model, truth = asking.question, asking.question.model, asking.truth
    count = len(question.points)
    problem = cgp.Problem(
        candidates=list(map(list, [*question.points, *model.x])),
        kernel=kernel_of(model.kernel),
        noise_variance=model.noise,
        mean=model.mean,
        initial=list(enumerate(model.y, count)),
        horizon=len(model.y) + 1,
        acquisition=acquisition_of(question.score),
        selectable=count,
    )
    result = cgp.run(problem)
    if not asking.has_no_posterior(result.status):
        asking.note("pick", result.status == "observation-unavailable")
        if result.status == "observation-unavailable":
            asking.is_first_maximiser(result.steps[0].index)
            assert list(result.deltas) == [0], f"δ is {result.deltas}"
            asking.encloses_top(result.best_scores[0].score, result.best_scores[0].log)
        else:
            assert result.reason == "comparison-undecided", result.message
            asking.rests_on_an_equality()
        for index, point in enumerate(question.points):
            mean, deviation = truth.objective.moments(point)
            width = (abs(number(mean)) + truth.deviation + RESOLUTION) / 100
            asking.encloses("a mean", result.state.mean[index], number(mean), width=width)
            width = (truth.deviation**2 + RESOLUTION) / 100
            asking.encloses("a variance", result.state.variance[index], deviation**2, width=width)
    asking.is_proved(result.certificate())


def by_choose(asking):
    question = asking.question
    limits = [cgp.Constraint(posterior_of(limit.model), limit.low, limit.high) for limit in question.limits]
    posterior, points = posterior_of(question.model), list(map(list, question.points))
    choice = cgp.choose(posterior, acquisition_of(question.score), points, constraints=limits)
    if asking.has_no_posterior(choice.status):
        return
    asking.note("pick", choice.status == "complete")
    asking.encloses_top(choice.score, choice.log_score)
    if choice.status == "complete":
        asking.is_first_maximiser(choice.index)
    else:
        asking.rests_on_an_equality()
        gap = asking.truth.top - asking.truth.scores[choice.index]
        assert gap <= number(choice.delta) + RESOLUTION, f"δ is {mp.nstr(gap, 8)}, above {choice.delta}"
    asking.is_proved(choice.certificate())


def by_maximize(asking):
    question, truth = asking.question, asking.truth
    tolerance = question.tolerance or Fraction(1, 100)
    posteriors = list(map(posterior_of, filter(None, [question.model, question.partner])))
    limits = [cgp.Constraint(posterior_of(limit.model), limit.low, limit.high) for limit in question.limits]
    arguments = posteriors, acquisition_of(question.score), box_of(question.domain), tolerance
    found = cgp.maximize(
        *arguments, constraints=limits, weights=question.weights, budget=BUDGET, progress=False
    )
    if asking.has_no_posterior(found.status):
        return
    asking.note("maximum", found.status == "complete")
    assert question.domain.allows(found.x), f"{found.x} is not in the box"
    own = truth.score(found.x)
    for value in (own, max(own, truth.top)):
        asking.encloses("a score at or above that of x", found.value, value, scale=truth.scale)
        if found.log_value is not None:
            asking.encloses("its logarithm", found.log_value, mp.log(value))
    if found.status == "complete":
        claimed = found.log_value if question.score.on_log_scale and found.value.high else found.value
        width, allowed = number(claimed.high - claimed.low), number(tolerance) * truth.unit(on_box=True)
        assert width <= allowed * (1 + RESOLUTION), (
            f"complete, but {claimed} is wider than {mp.nstr(allowed, 8)}"
        )
    asking.is_proved(found.certificate())


def _audit(asking, on_box):
    arguments, options, pick = audit_arguments(asking, on_box)
    try:
        (step,) = cgp.audit(*arguments, budget=BUDGET, **options).steps
    except cgp.InputError as error:
        # A pick outside the box may be refused.
        if asking.question.domain.allows(pick) or "chosen" not in str(error):
            raise
        return
    try:
        certificates = [step.certificate()]
    except cgp.InputError:
        certificates = []
    asking.steps[on_box] = step
    asking.judges(step, certificates, pick, on_box)


def _recorded_audit(asking, on_box):
    if on_box not in asking.steps:
        return
    arguments, options, pick = audit_arguments(asking, on_box)
    path = asking.folder / f"recorded-{on_box}.jsonl"
    cgp.Recorder(path).record(*arguments, **options)
    step, certificates = audit_log(path)
    asking.judges(step, certificates, pick, on_box)
    for field in ("verdict", "best", "rank", "chosen_x", "best_x", "tolerance"):
        direct, logged = getattr(asking.steps[on_box], field), getattr(step, field)
        assert direct == logged, f"{field} is {direct}, but {logged} through a log"


def by_pool_audit(asking):
    _audit(asking, on_box=False)


def by_box_audit(asking):
    _audit(asking, on_box=True)


def by_recorded_pool(asking):
    _recorded_audit(asking, on_box=False)


def by_recorded_box(asking):
    _recorded_audit(asking, on_box=True)


def _written_log(asking, on_box):
    """A line as another program writes it. Without a library, this is how an audit gets constraints."""
    question, pick = asking.question, asking.question.points[asking.question.pick]
    space = {"space": list(map(logged_column, question.domain.columns))} if on_box else {}
    line = {
        "format": "certified-gp/audit-log/1",
        "numbers": "binary64",
        "model": logged_model(question.model) | space,
        "outputs": [
            {"model": logged_model(limit.model) | space, "low": limit.low, "high": limit.high}
            for limit in question.limits
        ],
        "candidates": [pick] if on_box else question.points,
        "chosen": 0 if on_box else question.pick,
        "tolerance": asking.tolerance(pick, on_box),
        **question.score.logged(asking.truth),
        **(logged_restrictions(question.domain) if on_box else {}),
    }
    if question.partner:
        line["outputs"].append(
            {"model": logged_model(question.partner) | space, "weight": question.weights[1]}
        )
        line["weight"] = question.weights[0]
    path = asking.folder / f"written-{on_box}.jsonl"
    path.write_text(json.dumps(line, default=lambda ratio: "{}/{}".format(*ratio.as_integer_ratio())) + "\n")
    asking.judges(*audit_log(path), pick, on_box)


def by_written_pool(asking):
    _written_log(asking, on_box=False)


def by_written_box(asking):
    _written_log(asking, on_box=True)


def plain(question):
    return not (question.limits or question.partner or question.model.slopes)


def composite(question):
    return not plain(question) or bool(question.domain.constraints or question.domain.excluded)


def unweighted(question):
    return not question.partner


def every(question):
    return True


# Each way, with the questions that it is given.
WAYS = {
    by_run: plain,
    by_choose: unweighted,
    by_maximize: every,
    by_pool_audit: plain,
    by_box_audit: plain,
    by_recorded_pool: plain,
    by_recorded_box: plain,
    by_written_pool: composite,
    by_written_box: composite,
}
