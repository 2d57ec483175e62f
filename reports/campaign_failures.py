"""A section of reports/campaigns.md: regions in which every experiment fails, and failures by accident."""

from collections import Counter

import numpy as np
from campaign_tables import finished, grid_task, mean, sign_of, task
from measuring import machine, table

import certified_gp as cgp

SEEDS = range(1000, 1018)
SIDE, RESULTS = 21, 16
REGIONS = {
    "one side": lambda a, b: a > 0.72,
    "a corner": lambda a, b: a + b > 1.25,
    "a disc in the middle": lambda a, b: (a - 0.5) ** 2 + (b - 0.5) ** 2 < 0.09,
    "a stripe across": lambda a, b: abs(a - 0.6) < 0.13,
    "two opposite sides": lambda a, b: abs(a - 0.5) > 0.38,
    "the outermost rows": lambda a, b: np.maximum(abs(a - 0.5), abs(b - 0.5)) > 0.47,
}
METHOD = f"""\
Each campaign has the defaults of `init`, starts from no results, and goes on until it has {RESULTS}. The
grid has {SIDE} × {SIDE} points, and one to three hills at random places, which may lie in the region that
fails. Its values run from about 0 to 100. *Regret* is the best value that can be measured less the best
one found. Each row has {len(SEEDS)} seeds, and a figure after ± is a standard error. The rule for
failures was chosen on such grids with other seeds, and changed once after a run on these.

*At the start* counts our failures before the first result. Until then, each pick is the site about which
least is known, so on a grid the corners come first. Only a site that has failed can get a stand-in value,
and so no stand-in can tell the model that the next corner will fail too."""


def cases(tables):
    """Each with its name, its batch size, and for each seed a task with the rows that fail."""
    grids = [grid_task(SIDE, 0, seed) for seed in SEEDS]
    for name, region in REGIONS.items():
        for batch in (1, 4) if name == "one side" else (1,):
            yield name, batch, [(each, region(*each.inputs.to_numpy().T)) for each in grids]
    reactions = [task(tables, "direct arylation", 0, seed).first(600) for seed in SEEDS]
    hot = [(each, (each.inputs["Temp_C"] == each.inputs["Temp_C"].max()).to_numpy()) for each in reactions]
    yield "the highest temperature, in 600 rows of direct arylation", 1, hot


def regions(tables, folder):
    rows, groups, verdicts = [], {1: [], 0: [], -1: []}, Counter()
    for name, batch, tasks in cases(tables):
        runs, random = [], np.random.default_rng(0)
        for each, failing in tasks:
            result = finished(each, folder, RESULTS, batch, lambda index, _, f=failing: f[index]).result()
            possible = each.gains[~failing]
            drawn = np.mean([random.choice(possible, RESULTS, replace=False).max() for _ in range(500)])
            expected = RESULTS * failing.sum() / (len(possible) + 1)
            regrets = possible.max() - [each.gains[result.indices].max(), drawn]
            early = [step.index for step in result.steps].index(result.trace[0].index)
            runs.append([len(result.ledger().failed), early, expected, *regrets])
        verdicts[str(cgp.check(result.certificate()).verdict)] += 1
        failures, early, expected, regret, by_chance = np.transpose(runs)
        name += f", in batches of {batch}" * (batch > 1)
        groups[sign_of(failures - expected)].append(name)
        counts = [mean(failures), f"{early.mean():.1f}", f"{failures.max():.0f}", f"{expected.mean():.1f}"]
        rows.append([name, f"{failing.mean():.0%}", *counts, mean(regret), mean(by_chance)])
    words = {-1: "Fewer failures than", 0: "No clear difference in failures from", 1: "More failures than"}
    header = ["what fails", "share of rows", "our failures", "at the start", "our most", "random failures"]
    return [
        "### Regions",
        table([*header, "our regret", "random regret"], rows),
        "\n".join(
            f"- {text} random choice: {'; '.join(groups[sign])}."
            for sign, text in words.items()
            if groups[sign]
        ),
        "The checker was given the last run of each row: "
        + ", ".join(f"{n} {v}" for v, n in verdicts.items())
        + ".",
    ]


def accidents(folder):
    runs = []
    for seed in SEEDS:
        each = grid_task(SIDE, 0, seed)
        points = each.inputs.to_numpy()
        away = np.linalg.norm(points - points[each.values.argmax()], axis=1)
        unlucky, dropped = (np.random.default_rng(seed).random(len(away)) < 0.1) & (away > 0), []

        def vial(index, _, away=away, dropped=dropped):
            dropped += [index] * (not dropped and bool(0 < away[index] < 0.15))
            return index in dropped

        ways = (lambda *_: False, vial, lambda index, _, unlucky=unlucky: unlucky[index])
        found = [finished(each, folder, RESULTS, 1, fails).result().best.y for fails in ways]
        runs.append([each.values.max() - float(best) for best in found])
    regrets = np.transpose(runs)
    names = [
        "nothing",
        "the first pick within 0.15 of the optimum",
        "a random 10% of the rows, but not the optimum",
    ]
    rows = [
        [name, mean(regret), f"{np.median(regret):.1f}", mean(regret - regrets[0]) if n else ""]
        for n, (name, regret) in enumerate(zip(names, regrets, strict=True))
    ]
    return ["### Accidents", table(["what fails", "regret", "its median", "regret added"], rows)]


def section(tables, folder, _):
    return [METHOD, *regions(tables, folder), *accidents(folder), machine("scipy")]
