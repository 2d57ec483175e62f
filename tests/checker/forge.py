"""Writes certificates without the prover, from `literal`, for any picks. It will also write false ones."""

import copy
import json
import tempfile
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

import literal
from literal import mp

import certified_gp as cgp
from certified_gp.checker import check
from certified_gp.checker.fast import moments
from certified_gp.checker.limits import WORK, Work
from certified_gp.checker.runs.result import REASONS

POSITIONS = [0, 1, 2]  # first, middle and last
NAMES = {"ei": ["expected_improvement"], "pi": ["probability_of_improvement"]}
PAD = Fraction(1, 10**25)


@contextmanager
def budget():
    token = WORK.set(Work(10**4))
    try:
        yield
    finally:
        WORK.reset(token)


@contextmanager
def fast_path():
    """Use the fast path, with its tables, however small the problem is."""
    with patch.multiple(moments, FEWEST_POINTS=1, FEWEST_TABULATED=0):
        yield


def problem(**changes):
    """Five candidates, no initial data, three steps and no ties."""
    return {
        "format": "certified-gp/problem/1",
        "candidates": ["0", "0.7", "1.9", "3", "4.4"],
        "mean": ["0", "0.1", "0.3", "0.2", "0.05"],
        "kernel": {"type": "rbf"},
        "noise_variance": "1/100",
        "horizon": 3,
        "coefficients": "2",
        "oracle": {"type": "table", "values": ["1", "-1", "0.5", "0.2", "0.8"]},
    } | changes


def table(rows):
    return {"type": "matrix", "values": [[str(value) for value in row] for row in rows]}


def diagonal(*values):
    return [[value if i == j else 0 for j in range(len(values))] for i, value in enumerate(values)]


def hints(rows):
    return [[hex(value) for value in row[: n + 1]] for n, row in enumerate(rows)]


def inverse_cholesky(matrix, bits=192):
    if not matrix:
        return []
    inverse = mp.cholesky(mp.matrix([[literal.real(Fraction(v)) for v in row] for row in matrix])) ** -1
    size = range(len(matrix))
    return [[f"{hex(int(mp.ldexp(inverse[i, j], bits)))}p-{bits}" for j in size if j <= i] for i in size]


def matrix_proof(rows, null=(), precision=None):
    vectors = [{"indices": indices, "vector": [hex(v) for v in vector]} for indices, vector in null]
    return {"null": vectors, "precision": precision, "rows": rows}


def wrap(document, result, evidence):
    parts = {"problem": document, "result": result, "evidence": evidence}
    return copy.deepcopy({"format": "certified-gp/certificate/1", **parts})


def matrix_certificate(rows, verdict, proof=None, witness=None):
    document = {"format": "certified-gp/matrix/1", "values": table(rows)["values"]}
    return wrap(document, {"verdict": verdict, "witness": witness, "message": "", "numbers": "exact"}, proof)


def witness(indices, vector):
    return {"indices": indices, "vector": [str(value) for value in vector]}


def bare(document, reason, **result):
    """A certificate with no trace and no evidence."""
    options = [name for name in document.get("options", {}) if name != "assume_true_model"]
    own_noise = any("noise_variance" in item for item in document.get("initial", []))
    options += NAMES.get(document.get("acquisition", {}).get("type"), [])
    empty = {
        "status": next(status for status, reasons in REASONS.items() if reason in reasons),
        "reason": reason,
        "numbers": document.get("numbers", "exact"),
        "extensions": sorted(options + ["noise_per_observation"] * own_noise),
        **{key: [] for key in ("trace", "deltas", "delta_floors")},
        **dict.fromkeys(("unobserved", "refused", "state", "witness")),
        **dict.fromkeys(("message", "scope"), ""),
    }
    return wrap(document, empty | result, {"kernel": None, "factors": [], "steps": [], "state": []})


def certify(document, picks=None, reason="horizon-reached", *, bits=192, pad=PAD, tables=()):
    """Everything follows honestly from `picks`, which are the exact selector's unless given.

    For a replay the deltas are true; for another selector they are claimed to be 0. If the reason says so,
    the last pick is unobserved or refused.
    """
    kernel, oracle = literal.kernel_matrix(document), document.get("oracle")
    trace = [(item["index"], item["y"]) for item in document.get("initial", [])]
    left_over = reason.startswith("oracle") or reason == "tolerance-exceeded"
    count = document["horizon"] - len(trace) if picks is None else len(picks)
    replay, steps, bounds = document.get("selector", {}).get("type") == "replay", [], []
    tops = []
    for n in range(count):
        top, gaps = ranking(document, trace, kernel)
        tops.append(top)
        pick = gaps.index(0) if picks is None else picks[n]
        gap = (gaps[pick] or 0) if replay else 0
        bounds.append((str(gap and _short(gap + pad)), str(gap and _short(gap - pad))))
        steps.append({"factors": [0] if trace else [], "ties": [], "rival": gaps.index(0)})
        steps[-1]["leader"] = gaps.index(0)
        if n < count - left_over:
            trace.append((pick, oracle["values"][pick if oracle["type"] == "table" else n]))
    result = {"trace": [{"index": j, "y": y} for j, y in trace]}
    if reason == "score-below-threshold":
        top, gaps = ranking(document, trace, kernel)
        tops.append(top)
        steps.append({"factors": [0] if trace else [], "ties": [], "rival": None, "leader": gaps.index(0)})
    result["best_scores"] = [around(top, pad) for top in tops]
    if document.get("acquisition", {}).get("type") in NAMES:
        logs = [literal.as_fraction(mp.log(literal.real(top))) if top else None for top in tops]
        result["log_best_scores"] = [None if log is None else around(log, pad) for log in logs]
    if reason == "tolerance-exceeded":
        result["refused"] = dict(zip(("index", "delta", "delta_floor"), (pick, *bounds.pop()), strict=True))
    elif left_over:
        result["unobserved"] = pick
    result |= {"deltas": [high for high, _ in bounds], "delta_floors": [low for _, low in bounds]}
    if reason.startswith("covariance"):
        trace.pop()
    if steps or not reason.startswith("covariance"):
        result["state"] = state(document, trace, kernel, pad)
    else:
        trace = []
    certificate = bare(document, reason, **result)
    rows = inverse_cholesky(literal.covariance_matrix(document, trace, kernel), bits)
    certificate["evidence"] = {
        "kernel": {"tables": list(tables)},
        "factors": [{"merged": 0, "precision": bits, "rows": rows}],
        "steps": steps,
        "state": [0] if trace else [],
    }
    return certificate


def improving(kind, gain, variance):
    """EI or PI by its definition."""
    if variance <= literal.NOISE:
        return max(gain, 0) if kind == "ei" else Fraction(gain > literal.NOISE)
    s = mp.sqrt(literal.real(variance))
    u = literal.real(gain) / s
    return literal.as_fraction(mp.ncdf(u) if kind == "pi" else s * (mp.npdf(u) + u * mp.ncdf(u)))


def ranking(document, trace, kernel):
    """The best eligible score, and how far each candidate is below it (None if it is not eligible)."""
    rule, options = document.get("acquisition", {"type": "ucb"}), document.get("options", {})
    sign, xs = -1 if options.get("minimize") else 1, literal.points(document)
    seen = [xs[j] for j, _ in trace] if options.get("no_repeats") else []
    means, variances = true_state(document, trace, kernel).values()
    best = max(sign * Fraction(y) for y in [y for _, y in trace] or means)
    best = best if rule.get("best") is None else sign * Fraction(rule["best"])

    def score(mean, variance):
        if rule["type"] != "ucb":
            return improving(rule["type"], sign * mean - best - Fraction(rule.get("xi", 0)), variance)
        square = literal.beta(document, len(trace)) * variance * (variance > literal.NOISE)
        return sign * mean + literal.as_fraction(mp.sqrt(literal.real(square)))

    eligible = [j for j in range(options.get("selectable", len(xs))) if xs[j] not in seen]
    scores = {j: score(means[j], variances[j]) for j in eligible}
    top = max(scores.values())
    gaps = {j: top - value if (top - value) ** 2 > literal.NOISE else 0 for j, value in scores.items()}
    return top, [gaps.get(j) for j in range(len(xs))]


def around(value, pad):
    return [str(_short(value - pad)), str(_short(value + pad))]


def _short(value):
    return Fraction(round(value * 2**400), 2**400)


def true_state(document, trace, kernel=None):
    means, covariance = literal.posterior(document, trace, kernel)
    added = document.get("options", {}).get("added_variance", 0)
    added = added if isinstance(added, list) else [added] * len(means)
    return {"mean": means, "variance": [row[j] + Fraction(added[j]) for j, row in enumerate(covariance)]}


def state(document, trace, kernel, pad):
    return {"t": len(trace)} | {
        name: [around(value, pad) for value in values]
        for name, values in true_state(document, trace, kernel).items()
    }


def prove(document, **options):
    """The real prover's certificate."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "problem.json"
        path.write_text(json.dumps(document))
        return cgp.run(cgp.load_problem(path), **options).certificate()


def put(certificate, path, value):
    """Set a value by a path such as result.deltas.0, in place."""
    *way, last = [int(key) if key.lstrip("-").isdigit() else key for key in path.split(".")]
    place = certificate
    for key in way:
        place = place[key]
    place[last] = value
    return certificate


def accepted(certificate, **options):
    report = check(certificate, **options)
    assert report.exit_code == 0, report.message
    assert not report.open
    assert not report.refuted
    return report


def rejected(certificate, rule, words="", **options):
    report = check(certificate, **options)
    assert report.exit_code == 1, report.message
    assert report.refuted[0].rule == rule, report.message
    assert words in report.message
    return report.refuted[0]
