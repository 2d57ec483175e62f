"""A certificate's problem and result as the data of proofs/coq/Statement.v and BoxStatement.v.

This file is trusted: Coq proves what is written here, whether or not the certificate said it. So it only
copies. Every key must be known, and nothing of the input is written but numbers that have been parsed.
"""

import re
import struct
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial, reduce
from itertools import product
from math import prod
from typing import Any

MOST = 10_000  # candidates, observations, and any other count or index
Read = Callable[[Any], Fraction]

_PLAIN = re.compile(r"[+-]?(\d+/\d+|[\d.]+(e[+-]?\d{1,5})?)", re.A | re.I)
_HEX = re.compile(r"([+-]?)0x([\da-f]*)\.?([\da-f]*)(?:p([+-]?\d{1,5}))?", re.A | re.I)
# Each of these words is a constructor of the same name, as `negative-noise` is `NegativeNoise`.
_STATUSES = """complete inadmissible-model posterior-solve-unavailable acquisition-inconclusive
    observation-unavailable"""
_REASONS = """horizon-reached no-candidates invalid-horizon too-much-initial-data site-not-a-candidate
    negative-noise invalid-coefficient no-usable-pick oracle-unavailable"""
_NO_ORACLE = {"type": "sequence", "values": []}
_KERNELS = {
    "constant": "",
    "rbf": "lengthscale",
    "matern": "lengthscale nu",
    "rational_quadratic": "lengthscale alpha",
    "polynomial": "offset degree",
}


class Outside(Exception):
    """The part of a certificate that the theorem does not cover."""


def _need(holds: object, what: str) -> None:
    if not holds:
        raise Outside(what)


def _keys(value: Any, known: str) -> dict[str, Any]:
    for key in value:
        _need(key in known.split(), f"the key {key[:40]!r}")
    return dict(value)


def _typed(value: Any, **known: str) -> dict[str, Any]:
    """`known` has the other keys for each type."""
    _need(value["type"] in known, f"the type {value['type'][:40]!r}")
    return _keys(value, f"type {known[value['type']]}")


def _constructor(word: str, known: str) -> str:
    _need(word in known.split(), f"the value {word[:40]!r}")
    return word.title().replace("-", "")


def number(value: Any, reading: str = "exact") -> Fraction:
    text = value.hex() if type(value) is float else str(value)
    if match := _HEX.fullmatch(text):
        sign, whole, part, power = match.groups()
        return int(sign + whole + part, 16) * Fraction(2) ** (int(power or 0) - 4 * len(part))
    _need(_PLAIN.fullmatch(text), "a number that is not finite")
    if reading == "exact" or "/" in text:
        return Fraction(text)
    if reading == "binary64":
        return Fraction(float(text))
    _need(reading == "binary32", "this reading of numbers")
    (single,) = struct.unpack("f", struct.pack("f", float(text)))
    _need(Fraction(text) == single, "a decimal that has to be rounded to binary32")
    return Fraction(text)


def _integer(n: int) -> str:
    """A long literal would overflow Coq's stack, so it is written in halves."""
    half = n.bit_length() // 2
    return f"{n}" if half < 256 else f"(Z.shiftl ({_integer(n >> half)}) {half} + {_integer(n % 2**half)})"


def _q(value: Fraction) -> str:
    top, bottom = map(_integer, value.as_integer_ratio())
    return f"({top} # {bottom if bottom.isdigit() else f'Z.to_pos {bottom}'})"


def _whole(value: int | Fraction, least: int = 0) -> int:
    _need(least <= value <= MOST and value % 1 == 0, f"a count or index that is not one of 0 to {MOST:,}")
    return int(value)


def nat(value: int | Fraction) -> str:
    return f"{_whole(value)}%nat"


def listed(terms: Iterable[str]) -> str:
    return f"[{'; '.join(terms)}]"


def _option(value: Any, write: Callable[[Any], str]) -> str:
    return "None" if value is None else f"(Some {write(value)})"


def _record(**fields: str) -> str:
    return "{|\n" + ";\n".join(f"  {name} := {term}" for name, term in fields.items()) + " |}"


def _as_list(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _rows(rows: Any, read: Read) -> str:
    return listed(listed(_q(read(cell)) for cell in row) for row in rows)


def points(candidates: Any, read: Read) -> list[tuple[Fraction, ...]]:
    def axis(given: Any) -> list[Fraction]:
        if type(given) is list:
            return [read(value) for value in given]
        count, start, stop = (
            _keys(given, "start stop count")["count"],
            read(given["start"]),
            read(given["stop"]),
        )
        return [start + (stop - start) * n / max(count - 1, 1) for n in range(_whole(count))]

    axes = [axis(given) for given in _keys(candidates, "grid")["grid"]] if type(candidates) is dict else None
    _need((prod(map(len, axes)) if axes else len(candidates)) <= MOST, f"more than {MOST:,} candidates")
    return [*product(*axes)] if axes else [tuple(map(read, _as_list(row))) for row in candidates]


def _kernel(kernel: dict[str, Any], width: int, read: Read) -> str:
    kind = kernel["type"]
    if kind == "matrix":
        return f"(Table {_rows(_keys(kernel, 'type values')['values'], read)})"
    if kind in ("sum", "product"):
        parts = (_kernel(part, width, read) for part in _keys(kernel, "type kernels")["kernels"])
        return reduce(lambda a, b: f"({_constructor(kind, 'sum product')} {a} {b})", parts)
    _typed(kernel, **{name: f"variance dims {keys}" for name, keys in _KERNELS.items()})
    variance, dims = f"(Constant {_q(read(kernel.get('variance', 1)))})", kernel.get("dims", range(width))
    lengths = [read(length) for length in _as_list(kernel.get("lengthscale", 1))]
    _need(len(lengths) in (1, len(dims)) and all(length > 0 for length in lengths), "these length scales")
    scales = listed(f"({nat(d)}, {_q(lengths[n % len(lengths)])})" for n, d in enumerate(dims))
    nu, alpha = read(kernel.get("nu", "5/2")), read(kernel.get("alpha", 1))
    _need(nu.denominator == 2, "a Matérn kernel whose order is no half-integer")
    _need(alpha.denominator == 1, "a rational quadratic kernel whose alpha is not a whole number")
    offset, degree = _q(read(kernel.get("offset", 0))), read(kernel.get("degree", 1))
    shape = {
        "constant": "Constant 1",
        "rbf": f"RBF {scales}",
        "matern": f"Matern {nat(nu - Fraction(1, 2))} {scales}",
        "rational_quadratic": f"RationalQuadratic {nat(alpha)} {scales}",
        "polynomial": f"Polynomial {offset} {nat(degree)} {listed(map(nat, dims))}",
    }
    return f"(Product {variance} ({shape[kind]}))"


def _coefficients(given: Any, horizon: int, read: Read) -> str:
    if type(given) is dict and given.get("schedule") == "gp-ucb":
        delta = _q(read(_keys(given, "schedule delta").get("delta", "1/10")))
        _need(horizon > 0, "a schedule with no steps")
        return listed(f"Schedule {nat(t)} {delta}" for t in range(horizon))
    kind, given = ("Root", _keys(given, "beta")["beta"]) if type(given) is dict else ("Plain", given)
    terms = ["Null" if value is None else f"{kind} {_q(read(value))}" for value in _as_list(given)]
    return listed(terms if type(given) is list else terms * horizon)


def _input(problem: dict[str, Any]) -> str:
    model = "format candidates mean kernel noise_variance horizon coefficients acquisition"
    _keys(problem, f"{model} initial oracle selector numbers options description columns target limits")
    _keys(problem.get("options", {}), "assume_true_model")
    read = partial(number, reading=problem.get("numbers", "exact"))

    def q(value: Any) -> str:
        return _q(read(value))

    def observation(item: dict[str, Any]) -> str:
        if "index" in item:
            return f"({nat(_keys(item, 'index y')['index'])}, {q(item['y'])})"
        x = tuple(map(read, _as_list(_keys(item, "x y")["x"])))
        return f"({nat([*xs, x].index(x))}, {q(item['y'])})"  # M, which is no candidate, if there is no match

    xs, mean = points(problem["candidates"], read), problem.get("mean", 0)
    horizon = _whole(number(problem["horizon"]), -MOST)
    rule = _typed(problem.get("acquisition", {"type": "ucb"}), ucb="", ei="xi best", pi="xi best")
    improvement = f"{q(rule.get('xi', 0))} {_option(rule.get('best'), q)}"
    bound = _coefficients(problem.get("coefficients"), horizon, read)
    scores = {"ucb": f"ConfidenceBound {bound}", "ei": f"EI {improvement}", "pi": f"PoI {improvement}"}
    oracle = _typed(problem.get("oracle") or _NO_ORACLE, table="values", sequence="values")
    values = listed(_option(y, q) for y in oracle["values"])
    selector = problem.get("selector", {"type": "exact"})
    _typed(selector, exact="", approximate="tolerance", replay="indices tolerance")
    replay = f"Replay {listed(map(nat, selector.get('indices', [])))} {_option(selector.get('tolerance'), q)}"
    within = f"Within {q(selector.get('tolerance') or 0)}"
    return _record(
        candidates=listed(listed(map(_q, x)) for x in xs),
        means=listed(map(q, mean)) if type(mean) is list else f"repeat {q(mean)} {nat(len(xs))}",
        covariance=_kernel(problem["kernel"], len(xs[0]) if xs else 0, read),
        noise_variance=q(problem["noise_variance"]),
        horizon=f"({horizon})%Z",
        scored_by=scores[rule["type"]],
        initial_data=listed(map(observation, problem.get("initial", []))),
        answered_by={"table": f"BySite {values}", "sequence": f"ByCall {values}"}[oracle["type"]],
        picked_by={"exact": "Best", "approximate": within, "replay": replay}[selector["type"]],
    )


def _enclosure(ends: Any) -> str:
    low, high = ends
    return f"({_q(number(low))}, {_q(number(high))})"


def _vector(witness: Any, size: int) -> str:
    entries = dict(zip(_keys(witness, "indices vector")["indices"], witness["vector"], strict=True))
    _need(len(entries) == len(witness["indices"]) and all(0 <= i < size for i in entries), "this witness")
    return listed(_q(number(entries.get(i, 0))) for i in range(size))


def _pair(witness: Any) -> str:
    i, j = _keys(witness, "indices vector")["indices"]
    _need(not witness["vector"], "this witness")
    return f"{nat(i)} {nat(j)}"


def _claims(problem: dict[str, Any], result: dict[str, Any]) -> str:
    shown = "status reason trace deltas delta_floors unobserved refused state witness"
    _keys(result, f"{shown} best_scores log_best_scores numbers extensions message scope")
    names = {"ei": ["expected_improvement"], "pi": ["probability_of_improvement"]}
    extensions = names.get(problem.get("acquisition", {}).get("type"), [])
    _need(result["extensions"] == extensions, "extensions that differ from the problem's")
    _need(result["numbers"] == problem.get("numbers", "exact"), "a reading that differs from the problem's")

    reason, witness, refused, state = (result[key] for key in ("reason", "witness", "refused", "state"))
    trace = [(_keys(item, "index y")["index"], number(item["y"])) for item in result["trace"]]
    picks = [j for j, _ in trace[len(problem.get("initial", [])) :]]
    picks += [] if result["unobserved"] is None else [result["unobserved"]]
    bounds = [*zip(picks, result["deltas"], result["delta_floors"], strict=True)]
    if refused is not None:
        bounds.append(
            (_keys(refused, "index delta delta_floor")["index"], refused["delta"], refused["delta_floor"])
        )
    scores = (result.get(key, [None] * len(bounds)) for key in ("best_scores", "log_best_scores"))
    steps = [
        f"Build_step {nat(j)} {_q(number(delta))} {_q(number(floor))} "
        f"{_option(best, _enclosure)} {_option(log, _enclosure)}"
        for (j, delta, floor), best, log in zip(bounds, *scores, strict=True)
    ]
    match reason, witness is not None, refused is not None:
        case "kernel-indefinite", True, False:
            because = f"KernelIndefinite {_vector(witness, len(points(problem['candidates'], number)))}"
        case "kernel-not-symmetric", True, False:
            because = f"KernelNotSymmetric {_pair(witness)}"
        case "covariance-singular", True, False:
            because = f"CovarianceSingular {_vector(witness, len(trace))}"
        case "tolerance-exceeded", False, True:
            because = f"ToleranceExceeded ({steps.pop()})"
        case _:
            because = _constructor(reason, _REASONS)
            _need(witness is None and refused is None, "a witness or a refused pick with this reason")

    def enclosures(state: Any) -> str:
        means, variances = (listed(map(_enclosure, state[key])) for key in ("mean", "variance"))
        return f"({nat(_keys(state, 't mean variance')['t'])}, {means}, {variances})"

    return _record(
        ending=_constructor(result["status"], _STATUSES),
        because=because,
        trace=listed(f"({nat(j)}, {_q(y)})" for j, y in trace),
        steps=listed(steps),
        enclosures=_option(state, enclosures),
    )


def _verdict(size: int, result: dict[str, Any]) -> str:
    verdict, witness = _keys(result, "verdict witness message numbers")["verdict"], result["witness"]
    if verdict == "indefinite":
        return f"Indefinite {_vector(witness, size)}"
    if verdict == "not-symmetric":
        return f"NotSymmetric {_pair(witness)}"
    _need(witness is None, "a witness with this verdict")
    return _constructor(verdict, "positive-definite positive-semidefinite")


def _box(problem: dict[str, Any], result: dict[str, Any]) -> tuple[str, str]:
    def q(value: Any) -> str:
        return _q(number(value))

    _keys(problem, "format box kernel mean noise_variance x y acquisition minimize added_variance tolerance")
    _keys(result, "status x value log_value")
    box, noise = _keys(problem["box"], "low high"), problem["noise_variance"]
    rule = _typed(problem["acquisition"], ucb="beta", ei="best xi")
    given = _record(
        low_corner=listed(map(q, box["low"])),
        high_corner=listed(map(q, box["high"])),
        box_kernel=_kernel(problem["kernel"], len(box["low"]), number),
        constant_mean=q(problem["mean"]),
        observed_x=_rows(problem["x"], number),
        observed_y=listed(map(q, problem["y"])),
        noises=listed(map(q, noise if type(noise) is list else [noise] * len(problem["y"]))),
        added_variance=q(problem["added_variance"]),
        minimize={True: "true", False: "false"}[problem["minimize"]],
        box_rule=f"BoxUCB {q(rule['beta'])}"
        if "beta" in rule
        else f"BoxEI {q(rule['best'])} {q(rule['xi'])}",
        box_tolerance=q(problem["tolerance"]),
    )
    return given, _record(
        is_complete={"complete": "true", "acquisition-inconclusive": "false"}[result["status"]],
        best_point=listed(map(q, result["x"])),
        value=_enclosure(result["value"]),
        log_value=_option(result["log_value"], _enclosure),
    )


def statement(certificate: dict[str, Any]) -> str:
    """The definitions of `given` and `claimed`, and the theorem about them, without its proof."""
    _keys(certificate, "format problem result evidence")
    problem, result = certificate["problem"], certificate["result"]
    _need(certificate["format"] == "certified-gp/certificate/1", "this format of certificate")
    if problem["format"] == "certified-gp/matrix/1":
        rows = _keys(problem, "format values")["values"]
        given, claimed, meaning = _rows(rows, number), _verdict(len(rows), result), "matrix_certified"
    elif problem["format"] == "certified-gp/box/1":
        _keys(certificate["evidence"], "factor exact_factor reach depth layers")
        (given, claimed), meaning = _box(problem, result), "box_certified"
    else:
        _need(problem["format"] == "certified-gp/problem/1", f"the format {problem['format'][:40]!r}")
        _keys(certificate["evidence"], "kernel factors steps state")
        given, claimed, meaning = _input(problem), _claims(problem, result), "certified"
    return (
        "From CertifiedGP Require Import Theorems.\nOpen Scope Q_scope.\n\n"
        f"Definition given := {given}.\n\nDefinition claimed := {claimed}.\n\n"
        f"Theorem proved : {meaning} given claimed.\n"
    )
