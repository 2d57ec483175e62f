"""What each kind of claim must satisfy, whichever way of asking gave it. A false claim fails an assertion."""

import json
from fractions import Fraction
from itertools import product
from math import inf

from differential_truth import RESOLUTION, mp, number

import certified_gp as cgp

SINGULAR = "posterior-solve-unavailable"


def points_named(question, names):
    """The points that an audit may mean by its `chosen_x` or `best_x`, whose numbers are rounded."""
    choices = []
    for name, (start, column) in zip(names, question.domain.placed(), strict=True):
        if isinstance(name, str):
            choices.append([column.rows[int(name)]])
        elif column.kind == "one-hot":
            choices.append([column.rows[name - start]])
        else:
            rows = [row for row in column.rows if float(row[0]) == float(name)]
            if column.kind == "continuous" or not rows:
                sites = [x[start] for x in question.model.x if float(x[start]) == float(name)]
                rows += [(Fraction(value),) for value in [name, *sites]]
            choices.append(rows)
    return [sum(rows, ()) for rows in product(*choices)]


class Asking:
    """One question being asked. `notes` says how much each answer settled."""

    def __init__(self, truth, folder):
        self.truth, self.question, self.folder = truth, truth.question, folder
        self.notes, self.leaders, self.steps, self._checked = [], set(), {}, set()

    def note(self, subject, is_settled):
        self.notes.append((subject, "settled" if is_settled else "open"))

    def has_no_posterior(self, status):
        assert (status == SINGULAR) == (self.truth.scores is None), f"the status is {status}"
        return status == SINGULAR

    def encloses(self, what, enclosure, low, high=None, *, scale=1, width=None):
        """The true value is `low`, or lies from there to `high`. Past `width`, nothing is settled."""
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

    def rests_on_an_equality(self):
        """No enclosure shows two scores equal, or a certain value exactly at a threshold."""
        leaders = [sign for sign in self.truth.against(self.truth.top) if 0 in sign]
        assert len(leaders) > 1 or self.truth.is_at_a_jump, "undecided, but one point is clearly the best"

    def is_proved(self, certificate):
        """The checker may stay undecided only for a reason in docs/certificates.md."""
        if (text := json.dumps(certificate)) in self._checked:
            return
        self._checked.add(text)
        report = cgp.check(json.loads(text))
        if report.verdict != "proved":
            assert report.verdict == "undecided", f"the checker says {report.verdict}: {report.message}"
            is_open = str(certificate["result"].get("reason")).endswith("-undecided")
            documented = ("neither shown nor refuted", "a rounding error", "past the range of doubles")
            is_open = is_open or any(reason in report.message for reason in documented)
            assert is_open or "budget" in report.message, f"the checker gives up: {report.message}"
        self.note("check", report.verdict == "proved")

    def tolerance(self, pick, on_box):
        return None if self.truth.scores is None else self.truth.tolerance(pick, on_box)

    def judges(self, step, certificates, pick, on_box):
        """All that an audited step says must be true."""
        if not self.has_no_posterior(step.verdict):
            # A box never calls a pick optimal, so it need not settle anything at a tolerance of 0.
            if not on_box or step.tolerance:
                subject = "verdict on a box" if on_box else "verdict in a pool"
                self.note(
                    subject + " with limits" * bool(on_box and self.question.limits),
                    step.verdict != "undecided",
                )
            tolerance = self.states_tolerance(step, pick, on_box) * self.truth.unit(on_box)
            self.agrees_with_itself(step, tolerance)
            (self._judges_box if on_box else self._judges_pool)(step, pick, tolerance)
        assert certificates or (step.verdict == "undecided" and not step.question), "there is no certificate"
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

    def agrees_with_itself(self, step, tolerance):
        """The shortfall's enclosure, which is rounded outward, lies on the side that the verdict says."""
        on_log_scale = self.question.score.on_log_scale
        gap, least = (
            (step.log_delta, step.least_log_delta) if on_log_scale else (step.delta, step.least_delta)
        )
        said = f"{step.verdict} at {mp.nstr(tolerance, 8)}, with a shortfall of at least {least}, in {gap}"
        if step.verdict == "miss":
            assert least == inf or number(least) >= tolerance * (1 - 1e-5), said
        elif step.verdict != "undecided" and gap is not None:
            assert number(gap.high) <= tolerance * (1 + 1e-5), said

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
        # The best point found must be in the box, unless it is the pick.
        rivals = [x for x in points_named(self.question, step.best_x) if domain.allows(x)]
        assert rivals or step.best_x == step.chosen_x, f"the best point {step.best_x} is not in the box"
        own, found = truth.score(pick), max(map(truth.score, rivals), default=-mp.inf)
        top = max(truth.top, found)
        self.encloses_shortfall(step, own, top, is_exact=domain.is_finite, is_sharp=False)
        self.verdict_holds(step.verdict, own, found if step.verdict == "miss" else top, tolerance)
        named = points_named(self.question, step.chosen_x)
        if not any(tuple(map(float, x)) == tuple(map(float, pick)) for x in named):
            # The result names the pick by another point, so the verdict must hold for that one too.
            self.verdict_holds(step.verdict, truth.score(named[0]), top, tolerance)
