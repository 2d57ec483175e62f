"""A section of reports/campaigns.md: batches against BoTorch's qLogNEI and random choice."""

import json
import time

import numpy as np
from campaign_botorch import in_batches
from campaign_tables import SOURCES, finished, grid_task, mean, sign_of, task
from measuring import machine, seconds, table
from scipy.spatial.distance import cdist

SEEDS = range(14)
POOL, KNOWN = 200, 5
ROUNDS = {4: 4, 24: 2}
SIDE, SPREAD_BATCH = 51, 8
METHOD = f"""\
The pools are the five tables and a 15 × 15 grid with one to three hills. BoTorch is costly, so each seed
keeps at most {POOL} random sites of a pool. A run starts from {KNOWN} random rows. *Good sites* counts
its picks among the best 5% of the pool. *Regret* is how far its best value is from the pool's best, as a
percentage of the way to the pool's median. A figure after ± is a standard error, and differences are
paired by pool and seed.

BoTorch fits its default `SingleTaskGP` before each batch, and gives `qLogNoisyExpectedImprovement` with
its default sampler to `optimize_acqf_discrete`. Random choice is the mean of 500 draws. Our rule for
stand-ins was chosen on other seeds of these pools, after a first rule had fallen behind on these seeds.
So neither is new to it."""


def pools(tables):
    for name in SOURCES:
        yield name, [task(tables, name, KNOWN, seed).first(POOL) for seed in SEEDS]
    yield "grid", [grid_task(15, KNOWN, seed).first(POOL) for seed in SEEDS]


def figures(task, picks):
    gains = task.gains
    best = gains[[*range(task.known), *picks]].max()
    regret = 100 * (gains.max() - best) / (gains.max() - np.median(gains))
    return (gains[picks] >= np.quantile(gains, 0.95)).sum(), regret


def by_chance(task, count, measure):
    random, rest = np.random.default_rng(0), np.arange(task.known, len(task.values))
    return np.mean([measure(task, random.choice(rest, count, replace=False)) for _ in range(500)], axis=0)


def both(name, task, size, rounds, seed, folder, cache):
    """Our picks and CPU time, and then BoTorch's."""
    began = time.process_time()
    ours = [index for index, _ in finished(task, folder, size * rounds, size).trace[task.known :]]
    spent, kept = time.process_time() - began, (cache or folder) / f"{name} {size} {seed}.json"
    if not kept.exists():
        kept.write_text(json.dumps(in_batches(task, size, rounds, seed)))
    return (ours, spent), json.loads(kept.read_text())


def comparison(tables, size, folder, cache):
    runs, times, rounds = {}, [], ROUNDS[size]
    for name, tasks in pools(tables):
        found = [
            both(name, each, size, rounds, seed, folder, cache)
            for seed, each in zip(SEEDS, tasks, strict=True)
        ]
        times += [[spent for _, spent in pair] for pair in found]
        runs[name] = np.array(
            [
                [*(figures(each, picks) for picks, _ in pair), by_chance(each, size * rounds, figures)]
                for each, pair in zip(tasks, found, strict=True)
            ]
        )
    runs["all"] = everything = np.concatenate(list(runs.values()))
    rows = [
        [name, len(data), *(mean(data[:, who, figure]) for figure in (0, 1) for who in (0, 1, 2))]
        for name, data in runs.items()
    ]
    header = [
        f"{figure}: {who}" for figure in ("good sites", "regret") for who in ("ours", "BoTorch", "random")
    ]
    verdicts = []
    for who, other in ((1, "BoTorch"), (2, "random choice")):
        for figure, what, better in ((0, "good sites", 1), (1, "regret", -1)):
            differences = everything[:, 0, figure] - everything[:, who, figure]
            words = ["no difference shows", "ours is ahead", "ours is behind"][better * sign_of(differences)]
            verdicts.append(f"- In {what}, ours less {other} is {mean(differences, 2)}, so {words}.")
    ours, theirs = np.median(times, axis=0)
    return [
        f"### {rounds} batches of {size}",
        table(["pool", "runs", *header], rows),
        "\n".join(verdicts),
        f"The median run takes {seconds(ours)} of CPU time, with `init` and every proof, and BoTorch's "
        f"{seconds(theirs)}.",
    ]


def crowded(task, picks):
    """How many picks have another on one of the eight grid points around them."""
    points = task.inputs.to_numpy()[picks]
    return ((cdist(points, points, "chebyshev") < 1.5 / (SIDE - 1)).sum(axis=1) > 1).sum()


def spreading(folder, cache):
    counts = []
    for seed in SEEDS:
        each = grid_task(SIDE, SPREAD_BATCH, seed)
        pair = both("fine grid", each, SPREAD_BATCH, 1, seed, folder, cache)
        counts.append([*(crowded(each, picks) for picks, _ in pair), by_chance(each, SPREAD_BATCH, crowded)])
    ours, theirs, random = map(mean, np.transpose(counts))
    return [
        "### Crowding",
        f"On a {SIDE} × {SIDE} grid with {SPREAD_BATCH} random rows measured, a batch of {SPREAD_BATCH} has "
        f"{ours} picks that are next to another pick, over {len(SEEDS)} seeds. BoTorch's has {theirs}, and a "
        f"random one {random}.",
    ]


def section(tables, folder, cache):
    parts = [part for size in ROUNDS for part in comparison(tables, size, folder, cache)]
    return [METHOD, *parts, *spreading(folder, cache), machine("scipy", "botorch", "torch")]
