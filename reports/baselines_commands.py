"""Uncertified NumPy programs for the jobs of performance_commands.py. The first argument names one."""

import json
import sys
from pathlib import Path

import numpy as np

NOISE, LENGTHSCALE, COEFFICIENT = 0.01, 0.5, 2


def matern(first, second):
    squared = (first * first).sum(1)[:, None] - 2 * first @ second.T + np.einsum("ij,ij->i", second, second)
    z = np.sqrt(np.abs(squared)) * (np.sqrt(5) / LENGTHSCALE)
    return (1 + z * (1 + z / 3)) * np.exp(-z)


def tanimoto_rows(bits):
    counts = bits.sum(axis=1, dtype=np.float64)

    def rows(sites):
        shared = np.array([bits[:, np.flatnonzero(bits[site])].sum(axis=1) for site in sites])
        return shared / (counts[sites, None] + counts - shared)

    return rows


def _search(x, y, initial, horizon):
    """The initial rows of L⁻¹K at once, and then one more for each step."""
    kernel = tanimoto_rows(x) if x.dtype == np.uint8 else lambda sites: matern(x[sites], x)
    rows, mean, variance = np.empty((horizon, len(x))), np.zeros(len(x)), np.ones(len(x))
    if initial:
        block = kernel(np.arange(initial))
        inverse = np.linalg.inv(np.linalg.cholesky(block[:, :initial] + NOISE * np.eye(initial)))
        rows[:initial] = whitened = inverse @ block
        mean += (inverse @ y[:initial]) @ whitened
        variance -= np.einsum("ij,ij->j", whitened, whitened)
    for t in range(initial, horizon):
        site = int((mean + COEFFICIENT * np.sqrt(variance)).argmax())
        pivot = np.sqrt(variance[site] + NOISE)
        rows[t] = row = (kernel([site])[0] - rows[:t, site] @ rows[:t]) / pivot
        mean += row * ((y[site] - mean[site]) / pivot)
        variance -= row * row


def _arrays(name):
    return np.load(f"{name}-x.npy"), np.load(f"{name}-y.npy")


def search(name, initial, horizon):
    _search(*_arrays(name), int(initial), int(horizon))


def search_csv():
    values = np.loadtxt("pool.csv", delimiter=",", skiprows=1)
    _search(values[:, :-1].copy(), values[:, -1], 0, 50)


def search_json():
    problem = json.loads(Path("pool-json.json").read_text())
    _search(np.array(problem["candidates"]), np.array(problem["oracle"]["values"]), 0, 50)


def search_grid():
    x = np.linspace(0, 1, 10**7)
    _search(x[:, None], x, 0, 3)


def _factored():
    x, y = _arrays("long")
    return x, y[:1000], np.linalg.cholesky(matern(x[:1000], x[:1000]) + NOISE * np.eye(1000))


def predict(count):
    x, y, lower = _factored()
    solved = np.linalg.solve(lower, np.c_[y, matern(x[:1000], x[1000 : 1000 + int(count)])])
    return solved[:, 0] @ solved[:, 1:], 1 - np.square(solved[:, 1:]).sum(axis=0)


def likelihood():
    _, y, lower = _factored()
    whitened = np.linalg.solve(lower, y)
    return -whitened @ whitened / 2 - np.log(lower.diagonal()).sum() - len(y) * np.log(2 * np.pi) / 2


def cholesky(path):
    return np.linalg.cholesky(np.loadtxt(path, delimiter=","))


def eigenvalues(path):
    return np.linalg.eigvalsh(np.loadtxt(path, delimiter=","))


if __name__ == "__main__":
    PROGRAMS = [search, search_csv, search_json, search_grid, predict, likelihood, cholesky, eigenvalues]
    {program.__name__: program for program in PROGRAMS}[sys.argv[1]](*sys.argv[2:])
