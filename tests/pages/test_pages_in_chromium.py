"""The pages as a browser shows them."""

import numpy as np
import page_browser
import page_samples as samples
import pytest

import certified_gp as cgp

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with page_browser.started(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    def opened(result, **options):
        path = tmp_path / "page.html"
        result.save_report(path)
        browser.open(path, **options)
        assert (browser.requests, browser.trouble) == ([path.as_uri()], [])
        return browser

    return opened


def fits_the_window(page):
    """On a phone, a table must not need scrolling sideways either."""
    tables = "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    page_fits = page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
    return page_fits and page.evaluate(f"window.innerWidth > 480 || {tables}")


@pytest.mark.parametrize("width", [380, 1200])
@pytest.mark.parametrize("name", samples.RUNS)
def test_a_run_has_its_verdict_first_and_every_chart(show, name, width):
    page = show(samples.run(name), width=width)
    assert page.each("h1") == ["complete horizon-reached"]
    assert page.boxes("h1")[0]["y"] < 100
    assert page.each("#by-step svg.chart", "e.ariaLabel")[0] == "Best value"
    assert all(box["width"] > 100 for box in page.boxes("svg.chart"))
    assert page.each("#claims h2") == ["Proved", "Not proved"]
    assert {"C_t", "PSD", "δ"} <= set(page.each("#terms dt"))
    assert fits_the_window(page)


@pytest.mark.parametrize("name", samples.AUDITS)
def test_an_audit_has_its_verdict_and_findings(show, name):
    audit = samples.AUDITS[name]()
    page = show(audit, width=380)
    assert page.each("h1")[0].startswith(audit.verdict)
    assert all(finding.code in " ".join(page.each("#findings dt")) for finding in audit.steps[0].findings)
    assert fits_the_window(page)


@pytest.mark.parametrize(("columns", "width"), [(1, 1200), (2, 380), (2, 1200)])
def test_an_open_campaign_leads_with_its_best_result_and_what_to_run(show, columns, width):
    result = samples.open_campaign(columns)
    page = show(result, width=width)
    assert page.each("header.calm h1") == [f"Best {samples.TARGET} so far: 57"]
    assert page.each("#next td[data-column=candidate]") == [str(step.index) for step in result.steps]
    assert page.boxes("#next")[0]["y"] < page.boxes("#stepper")[0]["y"]
    assert fits_the_window(page)
    # The last pick's picture has two measurements, two failures and two picks that wait.
    for style in ("path.observed" if columns == 1 else "path.site", ".waiting.hollow", ".failed.hollow"):
        assert page.each(f".frame .chart {style}", "e.getAttribute('d')")[0].count("M") == 2


def test_buttons_and_keys_step_through_t(show):
    page = show(samples.run("line"))
    assert page.each(".frame > p > b") == ["t = 7"]
    page.click("[data-move='1']")
    page.click("[data-move='1']")
    assert page.each(".frame > p > b") == ["t = 8"]
    page.press("input", "Home", 36)
    page.press("input", "ArrowRight", 39)
    assert page.each(".frame > p > b") == ["t = 1"]


def test_the_pick_is_marked_at_the_top_of_the_acquisition(show):
    result = samples.run("line")
    page = show(result)
    [curve], [(x, y)] = page.boxes(".frame .chart path.score"), page.centres(".frame .chart circle.pick")
    assert (x - curve["left"]) / curve["width"] == pytest.approx(result.indices[7] / 100, abs=0.005)
    assert y == pytest.approx(curve["top"], abs=2)


def test_without_scripts_one_frame_shows_and_no_dead_controls(show):
    page = show(samples.run("grid"), scripts=False)
    assert (page.each(".frame > p > b"), page.each(".controls")) == (["t = 7"], [])


def test_a_log_opens_at_its_worst_step_with_digits_by_step(show, tmp_path):
    samples.record(tmp_path / "run.jsonl")
    page = show(cgp.audit_logs(tmp_path / "run.jsonl"))
    assert page.each(".frame > p > b") == ["Step 3, after 4 observations (round 3)"]
    assert page.each("#by-step svg.chart", "e.ariaLabel") == ["Shortfall, δ", "Digits"]
    assert page.each("h1") == ["1 of 6 steps missed"]
    assert page.boxes("header svg.strip")[0]["y"] < page.boxes("header .advice")[0]["y"]


def test_users_text_stays_text(show, tmp_path):
    samples.record(tmp_path / "<b>.jsonl", label=samples.MARKUP)
    labelled = [[samples.MARKUP], ["b"]]
    run = samples.search(labelled, 2, np.zeros(2), one_hot=[0], description=samples.MARKUP)
    for result in (run, cgp.audit_logs(tmp_path / "<b>.jsonl")):
        page = show(result)
        assert "<img src=x onerror" in page.each("main")[0]
        assert (page.each("img"), len(page.each("script")), page.evaluate("document.title") != "ran") == (
            [],
            1,
            True,
        )


@pytest.mark.parametrize("width", [390, 1200])
@pytest.mark.parametrize("columns", [0, 1, 2, 4], ids="box of {} columns".format)
def test_a_miss_of_any_size_shows_below_the_tolerance(show, columns, width):
    if columns:
        x = np.random.default_rng(0).random((6, columns))
        options = {"X": x, "y": x.sum(axis=1), "noise_variance": 1e-4, "acquisition": cgp.acquisitions.EI()}
        audit = cgp.audit(cgp.kernels.RBF(0.4), cgp.Box(0, [1] * columns), chosen=x[0], **options)
    else:
        audit = cgp.audit_logs(samples.ROOT / "examples/audit-miss.jsonl")
    page = show(audit, width=width)
    chart = ".frame:not([hidden]) svg[aria-label=Shortfall]"
    (pick,), (limit,), (best,) = (page.boxes(f"{chart} .{part}") for part in ("pick", "limit", "best"))
    assert best["y"] + best["height"] / 2 < limit["y"] < pick["y"]
    assert page.each("header .advice")[0].startswith("What to do")
    assert fits_the_window(page)
