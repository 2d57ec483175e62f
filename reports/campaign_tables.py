"""The public tables as campaigns: their sites, the best 1% of them, and each seed's starting point."""

import contextlib
import io
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

import certified_gp as cgp
from certified_gp.cli.init import init

LIMIT = 60  # a run that has found no top site by then counts as LIMIT + 1
STARTS = (5, 0)
# The file, the column of measured values, and whether it is minimised.
SOURCES = {
    "direct arylation": ("experiment_index.csv", "yield", False),
    "crossed barrel": ("Crossed barrel_dataset.csv", "toughness", False),
    "P3HT": ("P3HT_dataset.csv", "Conductivity (measured) (S/cm)", False),
    "silver nanoparticles": ("AgNP_dataset.csv", "loss", True),
    "perovskite": ("Perovskite_dataset.csv", "Instability index", True),
}


@dataclass
class Task:
    """One row for each site, in a seed's random order. The first `known` rows are measured already."""

    inputs: pd.DataFrame
    values: np.ndarray
    top: np.ndarray
    known: int
    minimize: bool

    @property
    def gains(self):
        return -self.values if self.minimize else self.values

    def first(self, count):
        return Task(self.inputs[:count], self.values[:count], self.top[:count], self.known, self.minimize)


def task(folder, name, known, seed):
    file, target, minimize = SOURCES[name]
    rows = pd.read_csv(folder / file, encoding="utf-8-sig").drop(columns="entry", errors="ignore")
    sites = rows.groupby([column for column in rows if column != target], as_index=False, sort=False).mean()
    gains = sites[target].to_numpy() * (-1 if minimize else 1)
    top = gains >= np.sort(gains)[-math.ceil(len(gains) / 100)]
    order = np.random.default_rng(seed).permutation(len(sites))
    # A start that holds a top site already would test nothing.
    first = order[~top[order]][:known]
    order = np.concatenate([first, order[~np.isin(order, first)]])
    sites = sites.iloc[order].reset_index(drop=True)
    return Task(sites.drop(columns=target), sites[target].to_numpy(), top[order], known, minimize)


def grid_task(side, known, seed):
    """One to three hills at random places on a square grid, with a little noise. The top is about 100."""
    random, axis = np.random.default_rng(seed), np.linspace(0, 1, side).round(6)
    inputs = pd.DataFrame([(a, b) for a in axis for b in axis], columns=["a", "b"])
    hills = [[(1, 1)], [(1, 0.1)], [(1, 0.05), (0.7, 0.1), (0.5, 0.2)]][seed % 3]
    values = sum(
        height * np.exp(-((inputs.to_numpy() - random.uniform(0.1, 0.9, 2)) ** 2).sum(axis=1) / width)
        for height, width in hills
    )
    values = (100 * (values - values.min()) / np.ptp(values) + random.normal(0, 0.3, len(values))).round(2)
    # With no results, the order of the rows decides the first pick, so they keep the order of a real table.
    order = random.permutation(len(values)) if known else np.arange(len(values))
    top = values >= np.quantile(values, 0.99)
    return Task(inputs.iloc[order].reset_index(drop=True), values[order], top[order], known, False)


def expected_by_chance(task):
    """The exact mean count for choices made at random, without repeats."""
    left, good = len(task.top) - task.known, task.top.sum()
    misses = np.cumprod([1, *(1 - good / (left - n) for n in range(LIMIT - task.known))])
    return task.known + misses.sum()


def started(task, folder, horizon=LIMIT):
    """The problem that `init --campaign` writes for the task's table, with only its first rows measured."""
    path, output = folder / "table.csv", folder / "table.toml"
    measured = np.where(np.arange(len(task.values)) < task.known, task.values, np.nan)
    task.inputs.assign(y=measured).to_csv(path, index=False)
    with contextlib.redirect_stdout(io.StringIO()):
        init(path, "y", task.minimize, campaign=True, horizon=horizon, output=output, force=True)
    return output


def mean(values, places=1):
    return f"{np.mean(values):.{places}f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.{places}f}"


def sign_of(differences):
    """1 or −1 if their mean is more than two standard errors from 0, and else 0."""
    error = np.std(differences, ddof=1) / np.sqrt(len(differences))
    return int(np.sign(np.mean(differences))) * int(abs(np.mean(differences)) > 2 * error)


def finished(task, folder, experiments, batch=1, fails=lambda index, search: False):
    """The campaign with the defaults of `init`, once it has so many new values."""
    search = cgp.Search(cgp.load_problem(started(task, folder, task.known + experiments)))
    while picks := search.ask(batch):
        for index, _ in picks:
            if fails(index, search):
                search.tell(index=index, failed=True)
            else:
                search.tell(repr(float(task.values[index])), index=index)
    return search
