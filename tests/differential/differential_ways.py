"""Every way to ask a question, through the public interface alone, and what each answer must satisfy.

A way fails an assertion if the answer is wrong. Otherwise it notes how much the answer settled.
"""

import json
from fractions import Fraction
from itertools import product
from math import inf

from differential_truth import RESOLUTION, mp, number

import certified_gp as cgp

BUDGET = 3000
SINGULAR = "posterior-solve-unavailable"


def kernel_of(written):
    kind = "RBF" if written["type"] == "rbf" else written["type"].title().replace("_", "")
    if "kernels" in written:
        return getattr(cgp.kernels, kind)(list(map(kernel_of, written["kernels"])))
    return getattr(cgp.kernels, kind)(**{key: value for key, value in written.items() if key != "type"})


def posterior_of(model):
    gp = cgp.GP(kernel_of(model.kernel), model.noise, model.mean)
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
    return cgp.Box(low, high, **discrete)


def logged_model(model):
    return {"kernel": model.kernel, "x": model.x, "y": model.y} | {
        "noise_variance": model.noise,
        "prior_mean": model.mean,
    }


def points_named(domain, names):
    """The points that an audit may mean by its `chosen_x` or `best_x`, whose numbers are rounded to floats."""
    choices = []
    for name, (start, column) in zip(names, domain.placed(), strict=True):
        if column.kind == "one-hot":
            choices.append([column.rows[name - start]])
        else:
            rows = [row for row in column.rows if float(row[0]) == float(name)]
            choices.append(rows or [(Fraction(name),)])
    return [sum(rows, ()) for rows in product(*choices)]


class Asking:
    """One question being asked. `notes` collects (subject, outcome), and `leaders` each way's first maximiser."""

    def __init__(self, truth, folder):
        self.truth, self.question, self.folder = truth, truth.question, folder
        self.notes, self.leaders, self.steps, self._checked = [], set(), {}, set()

    def note(self, subject, is_settled):
        self.notes.append((subject, "settled" if is_settled else "open"))

    def has_no_posterior(self, status):
        assert (status == SINGULAR) == (self.truth.scores is None), f"the status is {status}"
        return status == SINGULAR

    def is_past_the_scale(self, error):
        """A box refuses a model with enormous numbers. That settles nothing, so it must stay rare."""
        assert "for a box" in str(error), error
        self.note("maximum", False)

    def encloses(self, what, enclosure, low, high=None, *, scale=1, width=None):
        """The true value is `low`, or lies from there to `high`. An enclosure past `width` settles nothing."""
        high = low if high is None else high
        slack = RESOLUTION * max(abs(low), scale) if mp.isfinite(low) else 0
        said = f"{what} is {mp.nstr(low, 20)}, which is not in {enclosure}"
        assert number(enclosure.low) <= high + slack, said
        assert number(enclosure.high) >= low - slack, said
        if width is not None:
            self.note("width of an enclosure", number(enclosure.high - enclosure.low) <= width)

    def encloses_top(self, score, log_score):
        top, scale = self.truth.top, self.truth.scale
        width = (abs(top) + self.truth.deviation + RESOLUTION) / 100
        self.encloses("the best score", score, top, scale=scale, width=width)
        if log_score is not None:
            self.encloses("its logarithm", log_score, mp.log(top), width=max(1, abs(mp.log(top))) / 100)

    def is_first_maximiser(self, index):
        signs = self.truth.against(self.truth.scores[index])
        assert all(-1 in sign for sign in signs[:index]), f"a point before {index} scores as much"
        assert all(sign != {1} for sign in signs[index:]), f"a point after {index} scores more"
        self.leaders.add(index)
        assert len(self.leaders) == 1, f"the ways name different maximisers: {self.leaders}"

    def is_a_tie(self):
        leaders = [sign for sign in self.truth.against(self.truth.top) if 0 in sign]
        assert len(leaders) > 1, "a comparison is undecided, but one point is clearly the best"

    def is_proved(self, certificate):
        """The checker may stay undecided only for a reason in docs/certificates.md."""
        if (text := json.dumps(certificate)) in self._checked:
            return
        self._checked.add(text)
        report = cgp.check(json.loads(text))
        if report.verdict != "proved":
            assert report.verdict == "undecided", f"the checker says {report.verdict}: {report.message}"
            is_open = str(certificate["result"].get("reason")).endswith("-undecided")
            assert is_open or "budget" in report.message, f"the checker gives up: {report.message}"
        self.note("check", report.verdict == "proved")

    def audit_arguments(self, on_box):
        """The arguments of `audit`, and the pick as a point."""
        question, model = self.question, self.question.model
        pick = (on_box and question.stray) or question.points[question.pick]
        options = {
            "X": list(map(list, model.x)),
            "y": list(model.y),
            "noise_variance": model.noise,
            "prior_mean": model.mean,
            "acquisition": acquisition_of(question.score),
            "chosen": list(pick) if on_box else question.pick,
            "tolerance": self.tolerance(pick, on_box),
        }
        domain = box_of(question.domain) if on_box else list(map(list, question.points))
        return (kernel_of(model.kernel), domain), options, pick

    def tolerance(self, pick, on_box):
        return None if self.truth.scores is None else self.truth.tolerance(pick, on_box)

    def audit_log(self, path):
        """The one step of a log, and its certificate if it has one."""
        (step,) = cgp.audit_logs(path, budget=BUDGET, certificates=path.with_suffix("")).steps
        assert step.error is None, step.error
        return step, [json.loads(file.read_bytes()) for file in path.with_suffix("").glob("*.json")]

    def judges(self, step, certificates, pick, on_box):
        """All that an audited step says must be true."""
        if not self.has_no_posterior(step.verdict):
            self.note("verdict on a box" if on_box else "verdict in a pool", step.verdict != "undecided")
            tolerance = self.states_tolerance(step, pick, on_box) * self.truth.unit(on_box)
            (self._judges_box if on_box else self._judges_pool)(step, pick, tolerance)
        assert certificates or self.question.limits or step.verdict == "undecided", "there is no certificate"
        for certificate in certificates:
            self.is_proved(certificate)

    def states_tolerance(self, step, pick, on_box):
        unit = "log" if self.question.score.on_log_scale else "prior-deviation" if on_box else "score"
        assert step.question.unit == unit, f"the unit of the tolerance is {step.question.unit}"
        if (given := self.tolerance(pick, on_box)) is not None:
            assert step.tolerance == given, f"the tolerance is {step.tolerance}, and not the one given"
        else:
            default = self.truth.default_tolerance(on_box)
            assert abs(number(step.tolerance) - default) <= default / 500, f"the default is {step.tolerance}"
        return number(step.tolerance)

    def verdict_holds(self, verdict, own, top, tolerance):
        truth = self.truth
        gap = truth.shortfall(own, top)
        signs = (
            truth.orders(gap, tolerance)
            if gap or tolerance
            else truth.orders(top, min(own, top), truth.scale)
        )
        said = f"{verdict}, but the shortfall is {mp.nstr(gap, 8)} and {mp.nstr(tolerance, 8)} is allowed"
        assert verdict != "miss" or 1 in signs, said
        assert verdict not in ("optimal", "within-tolerance") or signs != {1}, said

    def encloses_shortfall(self, step, own, top, *, is_exact, is_sharp):
        """Unless `is_exact`, the true top may be higher, so that only the high ends can be tested."""
        truth, top = self.truth, max(own, top)
        gaps = [("δ", step.delta, step.least_delta, top - own, max(abs(top), truth.scale), truth.deviation)]
        if self.question.score.on_log_scale:
            gaps.append(("log δ", step.log_delta, step.least_log_delta, truth.shortfall(own, top), 1, 1))
        for name, enclosure, least, gap, scale, unit in gaps:
            if enclosure is not None:
                width = gap / 500 + max(unit, abs(top)) / 10**11 if is_sharp else None
                self.encloses(name, enclosure, gap, gap if is_exact else mp.inf, scale=scale, width=width)
            if is_exact and least is not None:
                least = mp.inf if least == inf else number(least)
                assert least <= gap + RESOLUTION * max(gap, scale), f"{name} is said to be at least {least}"

    def _judges_pool(self, step, pick, tolerance):
        own, top = self.truth.score(pick), self.truth.top
        self.verdict_holds(step.verdict, own, top, 0 if step.verdict == "optimal" else tolerance)
        self.encloses_shortfall(step, own, top, is_exact=True, is_sharp=True)
        assert step.chosen == self.question.pick, f"point {step.chosen} was judged"
        if step.best is not None:
            self.is_first_maximiser(step.best)
        signs = self.truth.against(own)
        least, most = 1 + signs.count({1}), 1 + sum(1 in sign for sign in signs)
        low, high = step.rank_bounds
        assert max(low, least) <= min(high, most), f"the rank is {least} to {most}, not {low} to {high}"
        assert step.verdict != "optimal" or high == 1, f"optimal, with a rank of up to {high}"
        assert step.verdict != "miss" or low > 1, "a miss that may have the rank 1"
        self.note("rank", low == high)

    def _judges_box(self, step, pick, tolerance):
        truth, domain = self.truth, self.question.domain
        # The best point found is proved to be in the box, unless it is the pick.
        rivals = [x for x in points_named(domain, step.best_x) if domain.allows(x)]
        assert rivals or step.best_x == step.chosen_x, f"the best point {step.best_x} is not in the box"
        own, found = truth.score(pick), max(map(truth.score, rivals), default=-mp.inf)
        top = max(truth.top, found)
        self.encloses_shortfall(step, own, top, is_exact=domain.is_finite, is_sharp=False)
        # A name on a continuous axis is a rounded number, at which the score may be quite another.
        if step.verdict == "miss" and not domain.is_finite and not self._is_fine_grained():
            return
        self.verdict_holds(step.verdict, own, found if step.verdict == "miss" else top, tolerance)
        named = points_named(domain, step.chosen_x)
        if not any(tuple(map(float, x)) == tuple(map(float, pick)) for x in named):
            # The result names the pick by another point, so the verdict must hold for that one too.
            self.verdict_holds(step.verdict, truth.score(named[0]), top, tolerance)

    def _is_fine_grained(self):
        columns = self.question.domain.columns
        sites = [*self.question.points, *self.question.model.x]
        return all(abs(c.low[0]) < 10**7 for c in columns) and all(float(v) == v for x in sites for v in x)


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
            asking.is_a_tie()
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
        asking.is_a_tie()
        gap = asking.truth.top - asking.truth.scores[choice.index]
        assert gap <= number(choice.delta) + RESOLUTION, f"δ is {mp.nstr(gap, 8)}, above {choice.delta}"


def by_maximize(asking):
    question, truth = asking.question, asking.truth
    tolerance = question.tolerance or Fraction(1, 100)
    arguments = posterior_of(question.model), acquisition_of(question.score), box_of(question.domain)
    try:
        found = cgp.maximize(*arguments, tolerance, budget=BUDGET, progress=False)
    except cgp.LimitError as error:
        asking.is_past_the_scale(error)
        return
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
    arguments, options, pick = asking.audit_arguments(on_box)
    try:
        (step,) = cgp.audit(*arguments, budget=BUDGET, **options).steps
    except cgp.LimitError as error:
        asking.is_past_the_scale(error)
        return
    except cgp.InputError as error:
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
    arguments, options, pick = asking.audit_arguments(on_box)
    path = asking.folder / f"recorded-{on_box}.jsonl"
    cgp.Recorder(path).record(*arguments, **options)
    step, certificates = asking.audit_log(path)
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


def by_written_log(asking):
    """A line as another program writes it. Without a library, this is how an audit gets constraints."""
    question, pick = asking.question, asking.question.points[asking.question.pick]
    line = {
        "format": "certified-gp/audit-log/1",
        "numbers": "binary64",
        "model": logged_model(question.model),
        "outputs": [
            {"model": logged_model(limit.model), "low": limit.low, "high": limit.high}
            for limit in question.limits
        ],
        "candidates": question.points,
        "chosen": question.pick,
        "tolerance": asking.tolerance(pick, on_box=False),
        **question.score.logged(asking.truth),
    }
    path = asking.folder / "written.jsonl"
    path.write_text(json.dumps(line, default=lambda ratio: "{}/{}".format(*ratio.as_integer_ratio())) + "\n")
    asking.judges(*asking.audit_log(path), pick, on_box=False)


# Each way, with whether it takes limits on other outputs.
WAYS = {
    by_run: False,
    by_choose: True,
    by_maximize: False,
    by_pool_audit: False,
    by_box_audit: False,
    by_recorded_pool: False,
    by_recorded_box: False,
    by_written_log: True,
}
