"""Pages, notebook fragments and CSV, without a browser."""

import csv
import html
import io
import json
import re
from fractions import Fraction

import numpy as np
import page_samples as samples
import pytest
from scipy.stats import norm

import certified_gp as cgp


def page_of(result, folder):
    result.save_report(folder / "page.html")
    return (folder / "page.html").read_text(encoding="utf-8")


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.to_csv())))


@pytest.mark.slow
@pytest.mark.parametrize("name", samples.CASES)
def test_every_known_case_has_a_page_a_fragment_and_a_table(name, tmp_path):
    result = samples.case(name)
    page = page_of(result, tmp_path)
    assert f"<h1>{result.status} " in page
    assert not re.search(r'(\bd|x|y|x1|y1)="[^"]*(nan|inf)', page)
    assert result.reason in result._repr_html_()
    assert [int(row["index"]) for row in rows_of(result)][: len(result.trace)] == result.indices


def test_a_campaign_is_told_in_the_users_own_names_and_none_is_cut_short(tmp_path):
    result = samples.open_campaign()
    lengths = [f"{float(length):.3g}" for length in result.fits[-1].lengthscale]
    for text in (str(result), *map(html.unescape, [page_of(result, tmp_path), result._repr_html_()])):
        assert f"heat = 40, solvent = '{samples.SOLVENT}'" in text
        assert f"length scales {lengths[0]} for heat, {lengths[1]} for solvent" in text
        assert f"each counts as {samples.TARGET} = 0.75" in text
        assert "too few for that to be a reason to stop" in text
        assert "…" not in text
    assert str(result).startswith(f"Best observation: y = 57 ({samples.TARGET})")


@pytest.mark.parametrize("minimize", [False, True])
def test_the_expected_improvement_is_that_of_the_measurements_whatever_the_score(minimize):
    pool, data, sign = samples.pool(21, 1), [(2, 0.5), (15, -0.25)], -1 if minimize else 1
    model = {
        "kernel": cgp.kernels.RBF(samples.LENGTHSCALE),
        "noise_variance": samples.NOISE,
        "coefficients": 2,
    }
    search = cgp.Search(cgp.Problem(candidates=pool, horizon=9, initial=data, minimize=minimize, **model))
    search.ask(3)
    mean, variance = samples.textbook(pool, pool[[2, 15]], [0.5, -0.25])
    gain, deviation = sign * mean - max(sign * y for _, y in data), np.sqrt(variance)
    expected = (gain * norm.cdf(gain / deviation) + deviation * norm.pdf(gain / deviation)).max()
    assert float(search.outlook().improvement.score.midpoint) == pytest.approx(expected, rel=1e-6)
    assert f"y by {expected:.2g}, on average." in str(search.so_far())


def test_margins_are_the_lead_over_the_runner_up(tmp_path):
    result, pool = samples.run("line"), samples.pool(101, 1)
    cells = [re.findall(r">([^<]*)</td>", row) for row in page_of(result, tmp_path).split("<tr>")[2:]]
    for t in range(1, 8):
        mean, variance = samples.textbook(
            pool, pool[result.indices[:t]], [float(y) for _, y in result.trace[:t]]
        )
        second, first = np.sort(mean + 2 * np.sqrt(variance))[-2:]
        assert float(cells[t][4]) == pytest.approx(first - second, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("columns", [1, 2, 6])
def test_a_page_stays_small_for_a_large_pool(columns, tmp_path):
    run = samples.search(samples.pool(100_000, columns), 100, kernel=cgp.kernels.Matern(2.5, 0.3))
    assert 20_000 < len(page_of(run, tmp_path).encode()) < 1_500_000
    assert len(page_of(samples.audit(100_000, columns), tmp_path).encode()) < 100_000


def test_a_long_audit_is_shortened_on_the_page_and_whole_in_the_csv(tmp_path):
    audit = samples.repeated(samples.audit(), 1000)
    assert "700 more steps" in page_of(audit, tmp_path)
    assert "980 more steps" in audit._repr_html_()
    assert len(rows_of(audit)) == 1000


def test_a_page_is_still_written_once_its_log_is_gone(tmp_path):
    samples.record(tmp_path / "run.jsonl")
    audit = cgp.audit_logs(tmp_path / "run.jsonl")
    (tmp_path / "run.jsonl").unlink()
    assert "<h1>1 of 6 steps missed</h1>" in page_of(audit, tmp_path)


def test_a_fragment_escapes_users_text():
    fragment = samples.search(samples.pool(5, 1), 1, description=samples.MARKUP)._repr_html_()
    assert ("&lt;img" in fragment, "<img" in fragment, "<script" in fragment) == (True, False, False)


def test_the_csv_of_a_run_keeps_its_bounds():
    result = samples.run("replay")
    for row, step, (index, y) in zip(rows_of(result), result.steps, result.trace, strict=True):
        assert (int(row["index"]), float(row["y"])) == (index, float(y))
        low, high = Fraction(row["delta_floor"]), Fraction(row["delta"])
        assert step.delta_floor * Fraction(999, 1000) <= low <= step.delta_floor
        assert step.delta <= high <= step.delta * Fraction(1001, 1000)


@pytest.mark.parametrize("label", ["=1+1", "+A1", "-2", "@SUM(A1)", " =1"])
def test_no_label_becomes_a_formula(label):
    run = samples.search([[label], ["b"]], 1, [-1, 0], one_hot=[0])
    assert next(cell for cell in rows_of(run)[0].values() if label.strip() in cell).startswith("'")
    assert rows_of(run)[0]["y"] == "-1"
    assert rows_of(samples.audit(label=label))[0]["label"] == f"'{label}"


def test_an_audit_gives_long_labels_whole(tmp_path):
    labels, name = ["dimethyl sulfoxide, dried over molecular sieves", "water", "tetrahydrofuran"], "n" * 70
    model = {"kernel": {"type": "rbf"}, "x": [0], "y": [1], "noise_variance": 0.1}
    model["space"] = [{"name": "solvent", "labels": labels, "reads": [0, 1, 2]}]
    step = {"format": "certified-gp/audit-log/1", "numbers": "exact", "model": model, "label": name}
    (tmp_path / "run.jsonl").write_text(
        json.dumps({**step, "candidates": [2], "chosen": 0, "kappa": 0}) + "\n"
    )
    page = page_of(cgp.audit_logs(tmp_path / "run.jsonl"), tmp_path)
    assert f"For solvent, 1 is {labels[0]}, 2 is water, 3 is tetrahydrofuran." in page
    assert f"({name})" in page
