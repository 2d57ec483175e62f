"""Drive the real loop over a small problem, and write down what it does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from certified_gp import kernels
from certified_gp.gp.definiteness.decision import prove_kernel
from certified_gp.gp.model import required
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.state import moments
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError, LimitError
from certified_gp.numbers.exact.scalars import Number, Reading, exact_text, finite
from certified_gp.records import Step, Stop
from certified_gp.report.lessons import algebra
from certified_gp.report.lessons.deciding import Contest
from certified_gp.report.lessons.notation import (
    DIGITS,
    bounds,
    enclosed,
    labelled,
    matrix,
    number,
    paragraph,
    surd,
    table,
    vector,
)
from certified_gp.search.conditioning import initial_data, posterior_of
from certified_gp.search.loop import Loop
from certified_gp.search.oracles import call_oracle
from certified_gp.search.problem.oracles import StoredOracle, TableOracle
from certified_gp.search.problem.outcome import Outcome
from certified_gp.search.problem.problem import InitialObservation, Problem
from certified_gp.search.problem.selectors import Approximate, Exact, Replay
from certified_gp.search.selectors import selection_for
from certified_gp.search.validation import first_fault
from certified_gp.status import Reason, Status

MAX_CANDIDATES, MAX_OBSERVATIONS, MAX_COLUMNS = 16, 10, 16
_SHOWN_VALUES = 20
_WORKING_DIGITS = 7 * DIGITS  # so that even the root of a variance near 0 is enclosed narrowly


@dataclass
class Section:
    """A titled part of a lesson. `values` repeats its main quantities, as shown, for programs to read."""

    title: str
    lines: list[str]
    values: dict[str, Any] = field(default_factory=dict)


def walk_through(problem: Problem) -> tuple[list[Section], Outcome]:
    _require_small(problem)
    if problem.failed:
        raise InputError(
            "the walk-through follows the source algorithm, which has no failures; remove failed"
        )
    loop = Loop(problem)
    step = loop.ask()
    sections = [Section("The problem", list(_statement(problem))), _validation(loop)]
    while loop.stop is None or loop.stop.reason.status is not Status.INADMISSIBLE_MODEL:
        sections.append(_stage(loop, step))
        if step is None:
            break
        answer = call_oracle(problem, step.index, step.t - len(problem.initial))
        loop.tell(answer)
        if isinstance(answer, Stop):
            sections[-1].lines.append("Call the oracle: it gives no finite value, so nothing is appended.")
            break
        sections[-1].lines.append(f"Call the oracle: y = {number(answer)} joins the trace.")
        step = loop.ask()
    outcome = loop.outcome()
    return [*sections, Section("What is returned", returned(outcome))], outcome


def _require_small(problem: Problem) -> None:
    leaves = problem.kernel.leaves()
    tables = [max(leaf.values.shape) for leaf in leaves if isinstance(leaf, kernels.Matrix)]
    horizon = problem.horizon if isinstance(problem.horizon, int) else 0
    sizes = (
        (max([len(problem.candidates), *tables]), MAX_CANDIDATES, "candidates"),
        (max(horizon, len(problem.initial)), MAX_OBSERVATIONS, "observations"),
        (problem.candidates.columns.shape[1], MAX_COLUMNS, "columns"),
    )
    if excess := [f"{size:,} {what} (the limit is {limit})" for size, limit, what in sizes if size > limit]:
        raise LimitError(
            f"the problem is too large to read line by line: it has {' and '.join(excess)}. Cut it down, or "
            "get its status from `certified-gp run` and then ask `certified-gp explain` about that status"
        )


def _listed(values: Sequence[Number | int | None], missing: str = "none") -> str:
    texts = [missing if value is None else number(value) for value in values[:_SHOWN_VALUES]]
    return vector(texts + ["..."] * (len(values) > _SHOWN_VALUES))


def _array(values: ExactArray) -> str:
    if not values.shape:
        return number(values.at())
    return _listed([values.at(i) for i in range(min(len(values), _SHOWN_VALUES + 1))])


def _point(values: Sequence[Number | str]) -> str:
    texts = [repr(value) if isinstance(value, str) else number(value) for value in values]
    return texts[0] if len(texts) == 1 else vector(texts)


def _statement(problem: Problem) -> Iterator[str]:
    points = [_point(problem.candidates.given(index)) for index in range(len(problem.candidates))]
    yield from labelled("candidates", f"x = {', '.join(points)} (numbered from 0)" if points else "none")
    if isinstance(problem.kernel, kernels.Matrix) and problem.kernel.values.nearest.size:
        values = problem.kernel.values
        rows = [[number(values.at(i, j)) for j in range(values.shape[1])] for i in range(len(values))]
        yield from _stacked("kernel", matrix("K", rows))
    else:
        yield from labelled("kernel", repr(problem.kernel))
    model = f"prior mean m = {_array(problem.mean)}, noise variance σ² = {number(problem.noise_variance)}"
    yield from labelled("model", model)
    search = f"horizon N = {number(problem.horizon)}, {_coefficients(problem)}, {_selector(problem)}"
    yield from labelled("search", search)
    if problem.initial:
        yield from _stacked("initial", list(map(_initial, problem.initial)))
    yield from labelled("oracle", _oracle(problem))
    if problem.max_precision is not None:
        yield from labelled("budget", f"at most {problem.max_precision} bits of precision")
    if problem.numbers is not Reading.EXACT:
        yield from labelled("numbers", f"decimals are first rounded to {problem.numbers}")
    if extensions := problem.extension_meanings():
        yield from labelled("options", "; ".join(extensions.values()))


def _coefficients(problem: Problem) -> str:
    if not problem.uses_coefficients:
        return f"the {problem.acquisition.title} as the score"
    kind, values = problem.coefficients.kind, problem.coefficients.values
    shown = _listed(values) if isinstance(values, tuple) else "none" if values is None else number(values)
    opening = {
        "b": "b =",
        "beta": "b = √β with β =",
        "schedule": "the GP-UCB schedule with failure probability",
    }
    return f"{opening[kind]} {shown}"


def _selector(problem: Problem) -> str:
    selector = problem.selector
    if isinstance(selector, Exact):
        return "the exact selector"
    name = "the approximate selector" if isinstance(selector, Approximate) else "a Python selector"
    if isinstance(selector, Replay):
        name = f"replaying the picks {_listed(selector.indices)}"
    return name if selector.tolerance is None else f"{name} with tolerance {number(selector.tolerance)}"


def _initial(item: InitialObservation) -> str:
    site = f"x = {_point(item.x or ())}" if item.index is None else f"candidate {item.index}"
    noise = "" if item.noise_variance is None else f" with σ² = {number(item.noise_variance)}"
    return f"y = {number(item.y)} at {site}{noise}"


def _oracle(problem: Problem) -> str:
    oracle = problem.oracle
    if not isinstance(oracle, StoredOracle):
        return "none" if oracle is None else "a Python function"
    values = [oracle.at(position) for position in range(min(len(oracle.values), _SHOWN_VALUES + 1))]
    order = "by candidate" if isinstance(oracle, TableOracle) else "in the order of the calls"
    return f"answers {_listed(values, 'unavailable')} {order}"


def _validation(loop: Loop) -> Section:
    section, problem = Section("Validation", []), loop.problem
    if fault := first_fault(problem):
        section.lines += paragraph(f"A rule is broken. {fault.message}")
        return section
    proof = prove_kernel(problem.prior(), loop.backend, problem.max_precision)
    section.lines.append(
        "The inputs have the right sizes and signs. Is the kernel matrix K symmetric and PSD?"
    )
    if proof.whole is None:
        tables = ", given that its tables are proved PSD" if proof.tables else ""
        section.lines.append(f"Yes, by a theorem on kernels of this form{tables}. K need not be formed.")
        return section
    prior, witness = proof.whole.prior, proof.whole.witness
    block = [[algebra.kernel_entry(prior, i, j) for j in range(prior.size)] for i in range(prior.size)]
    section.values["K"] = _texts(block)
    if not isinstance(prior.kernel, kernels.Matrix):
        section.lines += matrix("K", section.values["K"])
    if proof.whole.is_psd:
        singular = (
            "PSD, though singular"
            if proof.whole.nulls.eliminated
            else "positive definite, which is more than enough"
        )
        section.lines.append(f"Yes: it is proved {singular}.")
    elif witness is None:
        section.lines.append("That is neither proved nor refuted within the precision budget.")
    elif not witness.vector:
        i, j = witness.indices
        section.lines.append(
            f"No: K[{i}][{j}] = {enclosed(block[i][j])}, but K[{j}][{i}] = {enclosed(block[j][i])}."
        )
    else:
        u = _dense(witness.indices, witness.vector, prior.size)
        terms = [
            sorted((a * b * value.low, a * b * value.high))
            for a, row in zip(u, block, strict=True)
            for b, value in zip(u, row, strict=True)
        ]
        form = Enclosure(*(sum(ends, Fraction(0)) for ends in zip(*terms, strict=True)))
        value = f"= {enclosed(form)} " if form.high < 0 else ""
        section.lines += paragraph(f"No: u = {_listed(u)} gives uᵀKu {value}< 0.")
    return section


def _dense(indices: Sequence[int], values: Sequence[Fraction], size: int) -> list[Fraction]:
    given = dict(zip(indices, values, strict=True))
    return [given.get(index, Fraction(0)) for index in range(size)]


def _texts(block: Sequence[Sequence[Enclosure]]) -> list[list[str]]:
    return [list(map(enclosed, row)) for row in block]


def _stage(loop: Loop, step: Step | None) -> Section:
    """The solve at the present history length, and the selection that follows it."""
    t, posterior = len(loop.trace), loop.posterior
    section = Section(f"t = {t}", [], {"t": t})
    if loop.ledger.fitted is not None:
        model = loop.current
        section.lines += paragraph(
            f"The latest fit, which is not certified, has k = {model.kernel!r}, m = {_array(model.mean)} and "
            f"σ² = {number(finite(model.noise_variance))}."
        )
    if t == 0:
        section.lines.append(
            f"There are no data yet, so nothing is solved: μ = m and v = k(x, x){_added(loop)}."
        )
    else:
        _solve(section, loop)
    if posterior is None or posterior.t < t:
        return section
    # The working gets a solver of its own, so that the loop does exactly what a plain run does.
    data = [*loop.problem.initial, *loop.trace[len(loop.problem.initial) :]]
    posterior = required(posterior_of(loop.current.conditioned_on(data)))
    if t == loop.problem.horizon:
        _posterior_table(section, loop, posterior, None)
        section.lines.append("The trace has reached the horizon, and this state is valid.")
        return section
    found = moments(posterior, range(posterior.prior.size), _WORKING_DIGITS)
    contest = Contest(selection_for(loop.problem, posterior, loop.trace), found)
    _posterior_table(section, loop, posterior, contest)
    section.lines.append("")
    section.lines += contest.decision(loop.problem.selector, step or loop.ending())
    if step is None:
        section.lines.append("No pick is made, so the oracle is not called.")
    else:
        section.lines.append(f"Pick candidate {step.index}, and record δ = {_delta(step)}.")
        section.values |= {"pick": step.index, "delta": _delta(step)}
    return section


def _added(loop: Loop) -> str:
    added = loop.problem.added_variance
    return "" if added is None else f" + {_array(added)} (added_variance)"


def _delta(step: Step) -> str:
    """An upper bound that was rounded reads better as the decimal that it is."""
    exact = step.delta == step.delta_floor
    return number(step.delta) if exact else exact_text(step.delta)


def _solve(section: Section, loop: Loop) -> None:
    problem, t, lines = loop.current, len(loop.trace), section.lines
    prior, sites = problem.prior(), [index for index, _ in loop.trace]
    noises = [noise for _, _, noise in initial_data(problem)]
    noises += [finite(problem.noise_variance)] * (t - len(noises))
    block = [
        [algebra.kernel_entry(prior, a, b, noises[i] * (i == j)) for j, b in enumerate(sites)]
        for i, a in enumerate(sites)
    ]
    residuals = [y - prior.mean(index) for index, y in loop.trace]
    section.values["C"] = _texts(block)
    lines += paragraph(f"The trace is at candidates {_listed(sites)}, with y − m = {_listed(residuals)}.")
    lines += matrix("C = K_t + σ²I", section.values["C"])
    rows = algebra.exact_rows(block)
    pivots, inverse = ([], None) if rows is None else algebra.eliminate(rows)
    if loop.posterior is None or loop.posterior.t < t:
        witness = loop.ending().witness
        if witness is None:
            lines.append("Within the precision budget, C is neither proved definite nor shown singular.")
            return
        u = _listed(_dense(witness.indices, witness.vector, t))
        opening = f"Gaussian elimination gives the pivots {_listed(pivots)}. " if pivots else ""
        lines += paragraph(
            f"{opening}C is singular: Cu = 0 for u = {u}. There is no C⁻¹, and so no posterior."
        )
    elif inverse is None:
        lines.append("C is proved positive definite, with every rounding error bounded.")
    else:
        lines += paragraph(
            f"Gaussian elimination gives the pivots {_listed(pivots)}. They are all positive, "
            "so C is positive definite."
        )
        section.values["inverse"] = [list(map(number, row)) for row in inverse]
        lines += matrix("C⁻¹", section.values["inverse"])
        lines += paragraph(f"C⁻¹(y − m) = {_listed(algebra.times(inverse, residuals))}")


def _posterior_table(section: Section, loop: Loop, posterior: Posterior, contest: Contest | None) -> None:
    prior, indices = posterior.prior, range(posterior.prior.size)
    found = moments(posterior, indices, _WORKING_DIGITS) if contest is None else contest.moments
    columns = {"candidate": list(map(str, indices))}
    if loop.trace:
        section.lines += [
            "",
            "For each candidate x, k lists its covariances with the sites of the trace.",
            f"Then μ = m + kᵀC⁻¹(y − m) and v = k(x, x) − kᵀC⁻¹k{_added(loop)}.",
        ]
        cross = _texts([[algebra.kernel_entry(prior, site, i) for site, _ in loop.trace] for i in indices])
        if max(len(vector(row)) for row in cross) <= 40:
            columns["k"] = list(map(vector, cross))
        else:
            section.lines += matrix("k, by rows", cross)
    columns["μ"], columns["v"] = ([enclosed(found[index][part]) for index in indices] for part in (0, 1))
    section.values |= {"mean": columns["μ"], "variance": columns["v"]}
    if contest is not None:
        section.lines += paragraph(
            f"The score is a = {contest.acquisition.formula()}, with {_parameters(contest)}."
        )
        columns["a"] = [contest.score(i) if contest.eligible[i] else "excluded" for i in indices]
        section.values["scores"] = columns["a"]
        if any("√" in score for score in columns["a"]):
            columns["a in decimals"] = [
                contest.score_bounds(i) if contest.eligible[i] else "" for i in indices
            ]
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    section.lines += [f"  {line}".rstrip() for line in table(rows)]


def _parameters(contest: Contest) -> str:
    rule = contest.acquisition
    if rule.uses_coefficients:
        exact = rule.exact_surd((Fraction(0), Fraction(1)))  # b is the score where μ = 0 and v = 1
        given = [f"b = {surd(*exact) if exact else bounds(rule.coefficient_bounds())}"]
    else:
        given = [f"{name.replace('xi', 'ξ')} = {number(value)}" for name, value in rule.parameters().items()]
    return ", ".join(given) + " and s = √v"


def trace_lines(outcome: Outcome) -> list[str]:
    return _stacked(
        "trace", [f"y = {number(y)} at candidate {index}" for index, y in outcome.trace] or ["empty"]
    )


def _stacked(label: str, lines: Sequence[str]) -> list[str]:
    return [f"{'' if position else label:13}{line}" for position, line in enumerate(lines)]


def returned(outcome: Outcome) -> list[str]:
    state = "none" if outcome.state is None else f"the one at t = {outcome.state.t} above"
    if outcome.state is not None and outcome.state.t < len(outcome.trace):
        state += ", which leaves out the last observation"
    deltas = vector(map(_delta, outcome.steps)) if outcome.steps else "none"
    if outcome.status is Status.OBSERVATION_UNAVAILABLE:
        deltas += ", counting the pick that was never observed"
    lines = [
        *labelled("status", f"{outcome.status} ({outcome.reason}), exit code {outcome.status.exit_code}"),
        *trace_lines(outcome),
        *labelled("state", state),
        *labelled("δ", deltas),
    ]
    if (witness := outcome.witness) is not None:
        values = f", vector {_listed(witness.vector)}" if witness.vector else ""
        lines += labelled("witness", f"indices {_listed(witness.indices)}{values}")
    said = outcome.reason is Reason.HORIZON_REACHED or (
        outcome.status is Status.INADMISSIBLE_MODEL and not outcome.reason.startswith("kernel-")
    )
    return lines if said else lines + labelled("message", outcome.message)
