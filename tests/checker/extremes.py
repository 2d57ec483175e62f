"""Seeded runs and boxes with extreme conditioning, deep tails, no noise and large offsets."""

import random
from fractions import Fraction

import certified_gp as cgp
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.kernels import RBF, Constant, Matern, Polynomial, RationalQuadratic


def _model(rng):
    length = rng.choice(["1e-3", "0.3", "1", "30", "1e4", "1e9"])
    kernel = rng.choice(
        [
            *(RBF(length), RBF(length), Matern(rng.choice([0.5, 1.5, 2.5]), length), Constant()),
            *(
                Polynomial(rng.choice([1, 2]), rng.choice([0, 1])),
                RationalQuadratic(lengthscale=length, alpha=1),
            ),
        ]
    )
    kernel = rng.choice([kernel, kernel, Constant(rng.choice(["1e-20", "1e20"])) * kernel])
    noise = rng.choice(["0", "0", "1e-60", "1e-40", "1e-24", "1e-12", "1e-4", "1"])
    offset = Fraction(rng.choice(["0", "0", "1e9", "-1e30"]))
    ys = [
        offset + Fraction(rng.choice(["0", "1", "1", "2", "-0.1", "1e-20"]))
        for _ in range(rng.randrange(1, 5))
    ]
    best = rng.choice(
        [None, None, max(ys), offset + 50, offset - 50, offset + 10**8, offset + 10**40, -(10**40)]
    )
    minimize = rng.random() < 0.3
    rule = rng.choice([EI, EI, PI, None])
    rule = rule(best=best, minimize=minimize) if rule else UCB(rng.choice([0, 2]), minimize=minimize)
    return kernel, noise, rng.choice([offset, offset, 0]), ys, rule, best, minimize


def extreme_run(seed):
    rng = random.Random(seed)
    kernel, noise, mean, ys, rule, best, minimize = _model(rng)
    candidates = rng.choice([range(5), ["0", "0.3", "1", "1.000001", "-0.3"], range(-2, 38)])
    sites = rng.sample(range(5), len(ys))
    score = (
        {"coefficients": rng.choice([0, 2])}
        if isinstance(rule, UCB)
        else {"acquisition": type(rule)(best=best)}
    )
    replay = {"selector": cgp.selectors.Replay([rng.randrange(5), 0])} if rng.random() < 0.25 else {}
    problem = cgp.Problem(
        **{
            "candidates": candidates,
            "kernel": kernel,
            "noise_variance": noise,
            "mean": mean,
            **score,
            **replay,
        },
        initial=[{"index": j, "y": y} for j, y in zip(sites, ys, strict=True)],
        horizon=len(ys) + 2,
        minimize=minimize,
    )
    return cgp.run(problem, lambda index, x: ys[index % len(ys)])


def extreme_box(seed):
    """None if there is no posterior, or if the model is past the limits of a box."""
    rng = random.Random(seed)
    kernel, noise, mean, ys, rule, *_ = _model(rng)
    box = rng.choice([cgp.Box(0, 1), cgp.Box(0, 3, integer=[0]), cgp.Box("0.3", "0.300001")])
    xs = rng.sample(["0", "0.3", "1", "1.000001", "2"], len(ys))
    try:
        model = cgp.GP(kernel, noise, mean).condition(xs, ys)
        found = cgp.maximize(model, rule, box, budget=1500, tolerance=rng.choice([0.01, 0.01, 1e-9]))
        return found if found.value is not None else None
    except (cgp.InputError, cgp.LimitError, cgp.UndecidedError):
        return None
