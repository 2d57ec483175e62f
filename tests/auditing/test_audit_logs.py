"""The recorder, and logs as it and other programs write them."""

import json
import signal
import subprocess
import sys
import warnings
from fractions import Fraction
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from audit_recipes import FROZEN
from audit_support import Toy, codes
from hypothesis import given
from hypothesis import strategies as st
from rule_support import Model
from rule_support import line as logged_line

import certified_gp as cgp
from certified_gp.formats.audit_log import LogReader

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "docs/schemas/audit-log.schema.json").read_text(encoding="utf-8"))
)
# With k = 1 + x·x' and y = 3 at x = 1, the means are 1 and 2, and both variances are 2/3.
FOREIGN = {
    "format": "certified-gp/audit-log/1",
    "numbers": "binary64",
    "model": {
        "kernel": {"type": "polynomial", "degree": 1, "offset": 1},
        "x": [1],
        "y": [3],
        "noise_variance": 1,
    },
    "candidates": [0, 1],
    "kappa": 2,
    "predictions": {"mean": [1, 2], "variance": [2 / 3, 2 / 3]},
}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "run.jsonl"


def write(path, *lines):
    path.write_text("".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines))
    return path


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_log_of_refits_and_changing_pools_gives_the_audits_of_its_models(log):
    toys = [Toy(rows=3), Toy(rows=3, lengthscale=0.5), Toy(rows=5, size=9, noise=1e-9, seed=1)]
    recorder = cgp.Recorder(log, kappa=2)
    for toy in toys:
        toy.record(recorder, chosen=1)
    for toy, step in zip(toys, recorder.audit().steps, strict=True):
        direct = toy.step(kappa=2, chosen=1, **toy.predict()).to_dict()
        assert step.to_dict() == {**direct, "log": str(log), "line": step.line, "numbers": "binary64"}
    assert [line["candidates"] == "same" for line in lines_of(log)] == [False, True, False]


def test_a_step_may_override_the_recorders_coefficient(log):
    Toy().record(cgp.Recorder(log, kappa=2), beta=3)
    assert (lines_of(log)[0]["beta"], "kappa" in lines_of(log)[0]) == (3, False)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5), st.floats())
def test_floats_and_fractions_are_logged_without_loss(tmp_path_factory, values, predicted):
    log, third = tmp_path_factory.mktemp("logs") / "run.jsonl", Fraction(1, 3)
    kernel, mean = cgp.kernels.RBF(0.1, variance="0.1"), np.full(len(values), predicted)
    cgp.Recorder(log).record(kernel, values, X=values, y=values, noise_variance=third, mean=mean, beta=third)
    (entry,) = LogReader(log)
    model = entry.content.surrogate
    for array in (model.candidates, model.x, model.y):
        assert (array.are_doubles, array.nearest.ravel().tolist()) == (True, values)
    assert (model.kernel, model.noise_variance.at(), entry.content.rule.score.beta) == (kernel, third, third)
    np.testing.assert_array_equal(entry.content.predictions.mean, mean)
    SCHEMA.validate(lines_of(log)[0])


def test_warnings_of_the_loop_go_to_the_next_step_and_are_still_shown(log):
    with pytest.warns(RuntimeWarning, match="did not converge"), cgp.Recorder(log) as recorder:  # noqa: PT031
        warnings.warn("the fit did not converge", RuntimeWarning, stacklevel=1)
        Toy().record(recorder)
        Toy().record(recorder)
    heard = [step.library.warnings for step in recorder.audit().steps]
    assert heard == [("RuntimeWarning: the fit did not converge",), ()]


def test_a_warning_of_jitter_is_a_finding_only_where_digits_were_lost(log):
    library = {"warnings": ["NumericalWarning: A not p.d., added jitter of 1.0e-06 to the diagonal"]}
    harmed = {**FOREIGN, "library": library, "predictions": {"mean": [1, 2.1], "variance": [0.7, 0.7]}}
    steps = cgp.audit_logs(write(log, {**FOREIGN, "library": library}, harmed)).steps
    assert [codes(step) for step in steps] == [set(), {"jitter"}]


def test_a_killed_run_keeps_its_finished_steps_and_can_go_on(log):
    program = f"""
import os, signal, certified_gp as cgp
recorder = cgp.Recorder({str(log)!r}, kappa=2, chosen=0)
for size in (1, 2, 3):
    recorder.record(cgp.kernels.RBF(), list(range(size)))
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    Toy().record(cgp.Recorder(log))
    assert [step.candidates for step in cgp.audit_logs(log).steps] == [1, 2, 3, 30]


def test_a_line_torn_at_any_byte_is_no_step_and_is_replaced_by_the_next(log):
    recorder = cgp.Recorder(log, kappa=2, chosen=0, label="é")
    recorder.record(cgp.kernels.RBF(), [0])
    line = log.read_bytes()
    for cut in range(1, len(line) - 1):
        log.write_bytes(line + line[:cut])
        assert (LogReader(log).count, LogReader(log).torn) == (1, 2)
    assert "line 2 is unfinished" in str(cgp.audit_logs(log))
    for before in (line + line[:1], line + line[:-2], line[:-1]):
        log.write_bytes(before)
        recorder.record(cgp.kernels.RBF(), [0])
        assert [step.verdict for step in cgp.audit_logs(log).steps] == ["optimal"] * 2


@pytest.mark.parametrize("content", ["a,b\n1,2\n", '{"format": "certified-gp/problem/1"}', "notes"])
def test_another_kind_of_file_is_neither_read_nor_appended_to(log, content):
    log.write_text(content)
    for use in (cgp.Recorder, cgp.audit_logs):
        with pytest.raises(cgp.InputError, match=r"run\.jsonl"):
            use(log)
    assert log.read_text() == content


def test_a_refused_step_leaves_the_log_as_it_was(log):
    recorder = cgp.Recorder(log)
    Toy().record(recorder)
    with pytest.raises(cgp.InputError, match="not supported"):
        recorder.record(object(), [0])
    assert len(lines_of(log)) == 1


def test_a_log_of_release_0_3_keeps_its_verdicts():
    """BoTorch made the picks in float32, with two outputs that scale their inputs differently.

    The first is a joint batch under a linear constraint. The expected values are what that release gave.
    """
    batch, mixed = cgp.audit_logs(FROZEN.parent / "version-0.3" / "two-outputs.jsonl").steps
    assert (batch.verdict, batch.blame, codes(batch)) == ("miss", "optimiser", {"float32", "optimiser-miss"})
    assert np.ravel(batch.chosen_x) == pytest.approx([1000.3413086, 1.2021413, 1001.2451172, 0.4175048])
    assert (mixed.verdict, codes(mixed)) == ("within-tolerance", set())
    assert mixed.chosen_x == pytest.approx((-49.7601471, 2.3))


@pytest.mark.parametrize(
    "path", sorted([*FROZEN.parent.glob("version-*/*.jsonl"), *ROOT.glob("examples/audit-*.jsonl")]), ids=str
)
def test_stored_logs_match_the_schema(path):
    SCHEMA.validate(lines_of(path)[-1])


def test_a_log_of_another_program_reads_the_same_however_it_was_saved(log):
    SCHEMA.validate(FOREIGN)
    text = json.dumps(FOREIGN)
    hexadecimal = text.replace(repr(2 / 3), f'"{(2 / 3).hex()}"')
    spellings = [text, hexadecimal, text.replace("/", "\\/"), json.dumps(FOREIGN, sort_keys=True)]
    for content in [*spellings, f"\ufeff{text}\r\n\r\n", text.replace(repr(2 / 3), f"{2 / 3:.17E}")]:
        log.write_text(content, encoding="utf-8")
        (step,) = cgp.audit_logs(log).steps
        assert (step.verdict, step.chosen, step.mean_digits, step.variance_digits) == (
            "optimal",
            1,
            16,
            15.77,
        )


@pytest.mark.parametrize("nan", [None, "nan", "NaN", "-nan", "Inf"])
def test_output_that_is_not_finite_is_a_finding(log, nan):
    report = cgp.audit_logs(write(log, {**FOREIGN, "predictions": {"mean": [1, nan], "std": [1, 1]}}))
    assert (report.accuracy, report.exit_code()) == ("unusable", 1)
    assert "non-finite-output" in codes(report.steps[0])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"format": "certified-gp/audit-log/1", oops}', "column"),
        ({**FOREIGN, "kapa": 2}, "kapa"),
        ({**FOREIGN, "format": "certified-gp/audit-log/2"}, "format"),
        ({**FOREIGN, "chosen": 2}, "0 to 1"),
        ({**FOREIGN, "candidates": [[0, 1], [2]]}, "candidates"),
        ({**FOREIGN, "candidates": []}, "candidates"),
        ({**FOREIGN, "predictions": {"mean": [1]}}, "each of the 2 candidates"),
        ({**FOREIGN, "model": {**FOREIGN["model"], "kernel": {"type": "matrix", "csv": "k.csv"}}}, "kernel"),
        ("[1, 2]", "object"),
    ],
)
def test_a_bad_line_is_named_and_the_others_are_audited(log, line, cause):
    report = cgp.audit_logs(write(log, FOREIGN, line, FOREIGN))
    assert [step.verdict for step in report.steps] == ["optimal", "undecided", "optimal"]
    assert (report.steps[1].line, report.exit_code()) == (2, 2)
    assert cause in report.steps[1].error


def test_same_candidates_never_reach_back_past_an_unreadable_line(log):
    steps = cgp.audit_logs(write(log, FOREIGN, "{oops}", {**FOREIGN, "candidates": "same"})).steps
    assert "readable line before" in steps[2].error


def places(value, path=()):
    yield path
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield from places(item, (*path, key))


def with_value_in_each_place(document, value):
    for *parents, key in filter(None, places(document)):
        changed = target = json.loads(json.dumps(document))
        for parent in parents:
            target = target[parent]
        target[key] = value
        yield changed


@pytest.mark.slow
@pytest.mark.parametrize(
    "value",
    [None, True, "", "x", "nan", "-inf", -1, 0, 1e308, 5e-324, "1e400", "1e-400", [], [[]], [[1]], {}],
    ids=repr,
)
def test_no_value_in_any_place_stops_the_audit(log, value):
    model = {**FOREIGN["model"], "prior_mean": 0, "slopes": [1], "added_variance": 0, "offset": 0, "scale": 1}
    model["kernel"] = {"type": "rbf", "lengthscale": 1, "variance": 1}
    library = {"name": "x", "variance_floor": 0, "solver": "iterative", "error": None, "warnings": ["w"]}
    full = {**FOREIGN, "model": model, "library": library, "chosen": 0, "tolerance": None}
    lines = list(with_value_in_each_place(full, value))
    with warnings.catch_warnings(action="error"):
        report = cgp.audit_logs(write(log, FOREIGN, *lines, FOREIGN))
    assert (len(report.steps), report.steps[-1].verdict) == (len(lines) + 2, "optimal")
    assert json.dumps(report.to_dict(), allow_nan=False)
    assert "\nVerdict: " in f"\n{report}"


def rich_lines():
    model, points = Model(1, rows=1), [[0.5], [0.25]]
    space, scores = [{"low": 0, "high": 1, "reads": [0, 1], "step": 0.25}], {"scores": [1, 2]}
    constraint = {"model": model.logged(space=space), "low": 0, "high": 1, "predictions": {"mean": [0, 0]}}
    more = {"predictions": scores, "likelihood": {"value": 1, "added": 0, "divisor": 1}}
    samples = {"draws": [[1, 2]], "tau": 1e-6, "baseline": [[0.3]]}
    yield logged_line(
        model, points, space, chosen=0, acquisition={"type": "ei", "best": 1}, outputs=[constraint]
    )
    yield logged_line(
        model, points, chosen=0, acquisition={"type": "ei", "xi": 0, "samples": samples}, **more
    )
    yield logged_line(
        model, points, acquisition={"type": "pi", "best": 0}, weight=2, shift=1, off_pool=True, **more
    )
    yield logged_line(model, [[1.0]], [{"labels": ["a", "b"], "reads": [0, 1]}], chosen=0, kappa=2)


@pytest.mark.slow
@pytest.mark.parametrize("value", ["nan", 0, -1e200, 1e-200, "1e400", []], ids=repr)
def test_no_value_in_a_box_a_rule_or_an_output_stops_the_audit(log, value):
    lines = [changed for full in rich_lines() for changed in with_value_in_each_place(full, value)]
    with warnings.catch_warnings(action="error"):
        report = cgp.audit_logs(write(log, *rich_lines(), *lines))
    assert len(report.steps) == len(lines) + 4
    assert all(step.question is not None for step in report.steps[:4])
    assert json.dumps(report.to_dict(), allow_nan=False)
    assert "\nVerdict: " in f"\n{report}"
