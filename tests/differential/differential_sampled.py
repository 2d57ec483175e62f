"""A drawn question's model and domain, asked again with a Monte Carlo score or a hypervolume."""

import json
from dataclasses import dataclass, replace
from fractions import Fraction
from random import Random

import sampled_reference
from differential_claims import Asking
from differential_questions import Model
from differential_truth import SOLVING_BITS, Posterior, Truth, cleaned, mp, number
from differential_ways import (
    BUDGET,
    audit_log,
    box_of,
    logged_column,
    logged_model,
    logged_restrictions,
    posterior_of,
)

import certified_gp as cgp

UTILITIES = ["improvement"] * 4 + ["hypervolume", "hypervolume", "feasibility", "ucb", "value", "analytic"]
OPEN_PIVOT = "not proved positive definite"


@dataclass(frozen=True)
class Sampled:
    """`keys` are the arguments of `Sampled` or, if they have no draws, of `EHVI`."""

    keys: dict
    models: tuple[Model, ...]
    posteriors: tuple[Posterior, ...]

    @property
    def on_log_scale(self):
        return self.keys.get("utility") not in ("ucb", "value")

    def built(self):
        return (cgp.acquisitions.Sampled if "draws" in self.keys else cgp.acquisitions.EHVI)(**self.keys)

    def logged(self):
        keys = dict(self.keys)
        if "draws" not in keys:
            return {"acquisition": {"type": "ehvi", "parameters": keys}}
        keys |= {"floor": [keys["floor"]] * len(keys["objectives"])} if "floor" in keys else {}
        return {"minimize": keys.pop("minimize"), "acquisition": {"type": "sampled", "sampled": keys}}

    @mp.workprec(SOLVING_BITS)
    def joint(self, output, points):
        own = self.posteriors[output]
        rows = [own._solved([own.kernel(point, x) for x in own.model.x]) for point in points]
        pairs = list(zip(points, rows, strict=True))
        table = [[cleaned(own.kernel(x, z) - mp.fdot(a, b)) for z, b in pairs] for x, a in pairs]
        return [own.moments(tuple(point))[0] for point in points], sampled_reference.mp.matrix(table)

    def value(self, truth, point):
        # Far tails make scores differ by less than the reference can see.
        truth.is_saturated = True
        with sampled_reference.mp.workprec(SOLVING_BITS):
            if "draws" in self.keys:
                return mp.mpf(sampled_reference.sampled_score(self.joint, point, self.keys))
            return mp.mpf(sampled_reference.hypervolume_score(self.joint, point, **self.keys))

    def prior_deviation(self, points):
        sums, [objective] = self.keys["sums"], self.keys["objectives"]
        weights = [
            sum(c * row[j] for c, row in zip(objective, sums, strict=False)) for j in range(len(sums[0]))
        ]
        each = list(zip(weights, self.posteriors, strict=True))
        return mp.sqrt(max(mp.fsum(number(w * w) * own.kernel(x, x) for w, own in each) for x in points))


def _keys(random, question, models, utility):
    def any_of(texts):
        return Fraction(random.choice(texts.split()))

    def level(weights):
        values = [Fraction(random.choice([*model.y, model.mean])) for model in models]
        return sum(w * value for w, value in zip(weights, values, strict=True)) + any_of("0 0 1e-9 0.01 -1 1")

    def of_channels(row):
        return [sum(c * own[j] for c, own in zip(row, sums, strict=True)) for j in range(len(models))]

    def some_points():
        pool = [*question.points, *question.model.x, *question.model.x]
        return [[list(random.choice(pool)) for _ in range(random.randint(1, 3))]] * len(models)

    if utility == "analytic":
        lower = [[level([1, 0]), level([0, 1])] for _ in range(2)]
        return {"lower": lower, "upper": [[low + any_of("0 0.01 1 1 1e10") for low in row] for row in lower]}
    is_one_sum = utility != "hypervolume" and random.random() < 0.3
    sums = [[any_of("1 -1 0.3") for _ in models]] if is_one_sum else [[1, 0], [0, 1]] if models[1:] else [[1]]
    keys = {"utility": utility, "sums": sums, "minimize": utility != "feasibility" and random.random() < 0.3}
    if utility != "feasibility":
        first = [any_of("1 1 -1 0.3"), any_of("0 0 -2")][: len(sums)]
        keys["objectives"] = [[*first, any_of("0 0 1")], [0, 1, 0]][: 1 + (utility == "hypervolume")]
    if utility in ("ucb", "value"):
        keys |= {"spread": any_of("0 1.5")} if utility == "ucb" else {}
    else:
        smooth = {"tau": any_of("1e-6 1e-6 0.1"), "fat": random.random() < 0.7, "tau_max": any_of("0.01")}
        keys |= random.choice(
            [smooth, smooth, {}, {"floor": any_of("1e-12")} if "objectives" in keys else {}]
        )
        if utility == "feasibility" or random.random() < 0.4:
            row = [any_of("0 1"), any_of("1 -1")][-len(sums) :]
            limit = {"limits": [[*row, -level(of_channels(row))]], "eta": [any_of("1e-3 1")]}
            keys |= {**limit, "fat_limits": [random.random() < 0.5]}
        if random.random() < 0.7:
            keys |= {"anchors": some_points(), "jitter": [any_of("0 0 0 1e-12")] * len(sums)}
    if utility == "improvement":
        value, is_noisy = level(of_channels(first)), "anchors" in keys and random.random() < 0.7
        keys |= {"fallback": value} if is_noisy else {"best": value}
        keys["anchors_compete"] = "anchors" in keys and not is_noisy and "tau" not in keys
    if utility == "hypervolume":
        sign, rows = -1 if keys["minimize"] else 1, [row[:-1] for row in keys["objectives"]] * 2
        keys["lower"] = [[sign * level(row) for row in rows] for _ in range(random.choice([1, 3]))]
        keys["lengths"] = [[any_of("0 0.01 1 1 1e10") for _ in row] for row in keys["lower"]]
    elif random.random() < 0.15:
        keys["pending"] = some_points()
    columns = 1 + sum(len(keys[name][0]) for name in ("anchors", "pending") if name in keys)
    keys["draws"] = [
        [[any_of("0 1 -1 0.3 -2.5 1.7") for _ in range(columns)] for _ in range(3)] for _ in sums
    ]
    return keys


def _by_choose(asking, score):
    truth, posteriors = asking.truth, list(map(posterior_of, score.models))
    choice = cgp.choose(posteriors, score.built(), list(map(list, asking.question.points)))
    if choice.score is not None:
        asking.encloses("the best score", choice.score, truth.top, scale=truth.scale)
    if choice.status == "complete":
        asking.is_first_maximiser(choice.index)
    elif choice.delta is not None:
        assert truth.top - truth.scores[choice.index] <= number(choice.delta), f"δ is above {choice.delta}"


def _by_maximize(asking, score):
    truth, posteriors = asking.truth, list(map(posterior_of, score.models))
    box = box_of(asking.question.domain)
    found = cgp.maximize(posteriors, score.built(), box, Fraction(1, 100), budget=BUDGET, progress=False)
    assert asking.question.domain.allows(found.x), f"{found.x} is not in the box"
    for value in (own := truth.score(found.x), max(own, truth.top)):
        if found.value is not None:
            asking.encloses("a score at or above that of x", found.value, value, scale=truth.scale)
        if found.log_value is not None:
            asking.encloses("its logarithm", found.log_value, mp.log(value))


def _by_log(asking, score, on_box):
    question, pick = asking.question, asking.question.points[asking.question.pick]
    space = {"space": list(map(logged_column, question.domain.columns))} if on_box else {}
    first, *others = (logged_model(model) | space for model in score.models)
    line = {
        "format": "certified-gp/audit-log/1",
        "numbers": "binary64",
        "model": first,
        "outputs": [{"model": model} for model in others],
        "candidates": [pick] if on_box else question.points,
        "chosen": 0 if on_box else question.pick,
        "tolerance": asking.tolerance(pick, on_box),
        **score.logged(),
        **(logged_restrictions(question.domain) if on_box else {}),
    }
    path = asking.folder / f"sampled-{on_box}.jsonl"
    path.write_text(json.dumps(line, default=lambda ratio: "{}/{}".format(*ratio.as_integer_ratio())) + "\n")
    step, certificates = audit_log(path)
    if step.judgement is not None:
        tolerance = number(step.tolerance) * asking.truth.unit(on_box)
        asking.agrees_with_itself(step, tolerance)
        (asking._judges_box if on_box else asking._judges_pool)(step, pick, tolerance)
    for certificate in certificates:
        assert (report := cgp.check(certificate)).verdict != "refuted", f"the checker says: {report.message}"
    return step.verdict != "undecided"


def by_sampled_score(given):
    """These scores are bounded in doubles only, so ties stay open, and only verdicts are counted."""
    question = given.question
    random = Random(repr(question))
    if random.random() < 0.6:
        return
    utility, second = (
        random.choice(UTILITIES),
        question.partner or next(iter(question.limits), question).model,
    )
    needs_two = utility in ("hypervolume", "analytic") or random.random() < 0.4
    models = (question.model, replace(second, y=second.y[::-1]))[: 1 + needs_two]
    score = Sampled(_keys(random, question, models, utility), models, tuple(map(Posterior, models)))
    if any(posterior.rows is None for posterior in score.posteriors):
        return
    question = replace(question, score=score, limits=(), partner=None, weights=None)
    asking = Asking(Truth(question), given.folder)
    if not score.on_log_scale:
        asking.truth.deviation = score.prior_deviation(question.points)
    for way in (_by_choose, _by_maximize):
        try:
            way(asking, score)
        except cgp.UndecidedError as error:
            # A kernel of finite rank has pivots of 0 that no equality of sites explains.
            assert OPEN_PIVOT in str(error)  # noqa: PT017
    for on_box in (False, True):
        given.note("verdict of a sampled score", _by_log(asking, score, on_box))
