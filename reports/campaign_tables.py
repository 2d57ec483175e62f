"""The public tables as campaigns: their sites, the best 1% of them, and each seed's starting point."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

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


def expected_by_chance(task):
    """The exact mean count for choices made at random, without repeats."""
    left, good = len(task.top) - task.known, task.top.sum()
    misses = np.cumprod([1, *(1 - good / (left - n) for n in range(LIMIT - task.known))])
    return task.known + misses.sum()
