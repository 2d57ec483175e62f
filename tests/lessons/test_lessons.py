import json
import re
from fractions import Fraction
from pathlib import Path

import literal
import mpmath
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from small_problems import problems
from typer.testing import CliRunner

import certified_gp as cgp
from certified_gp.cli.app import app
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.report.lessons.algebra import compare_surds
from certified_gp.report.lessons.catalogue import LESSONS
from certified_gp.report.lessons.explanation import TOPICS, explain_problem, explain_topic
from certified_gp.report.lessons.notation import matrix, number

CASES = sorted(p for p in (Path(__file__).parents[1] / "cases").glob("*.json") if "expected" not in p.name)
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)


def explain(*arguments):
    return CliRunner().invoke(app, ["explain", *map(str, arguments)])


def shows(text, truth):
    """Whether a fraction, a surd, four digits or a narrow enclosure in a lesson stands for `truth`."""
    truth = literal.real(truth)
    slack = mpmath.mpf(10) ** -40
    if text.startswith("["):
        low, high = (literal.real(Fraction(end)) for end in text[1:-1].split(","))
        return low - slack <= truth <= high + slack and high - low <= 2e-3 * abs(truth) + 1e-20
    if text.startswith("≈"):
        return Fraction(text[1:]) == Fraction(mpmath.nstr(truth, 4))
    offset, _, square = text.partition("√")
    value = literal.real(Fraction(offset.removesuffix(" + ") or 0))
    return abs(value + mpmath.sqrt(literal.real(Fraction(square.strip("()") or 0))) - truth) <= slack


def check_shown_values(problem, worked):
    trace = [tuple(observation) for observation in worked.outcome.trace]
    for values in (section.values for section in worked.sections if "t" in section.values):
        seen = trace[: values["t"]]
        if seen:
            for texts, row in zip(values["C"], literal.covariance_matrix(problem, seen), strict=True):
                assert all(map(shows, texts, row))
        if "mean" in values:
            means, covariance = literal.posterior(problem, seen)
            added = literal.added_variances(problem)
            variances = [row[index] + added[index] for index, row in enumerate(covariance)]
            assert all(map(shows, values["mean"] + values["variance"], [*means, *variances]))
        for index, text in enumerate(values.get("scores", ())):
            assert text == "excluded" or shows(
                text, literal.score(problem, seen, means[index], variances[index])
            )


def test_every_reason_has_a_lesson():
    assert {lesson.reason for lesson in LESSONS} == set(cgp.Reason)


def test_a_solve_is_shown_failing_at_the_start_and_later():
    first, later = (worked.outcome for worked in explain_topic("covariance-singular").worked)
    assert (first.state, len(first.trace)) == (None, 2)
    assert (later.state.t, len(later.trace)) == (1, 2)


@each_lesson
def test_a_lesson_reaches_its_reason_and_its_change_alters_that(lesson):
    [worked] = explain_topic(lesson.name).worked
    assert worked.outcome.reason is lesson.reason
    assert worked.outcome.to_dict() == cgp.run(lesson.problem).to_dict()
    change, after = worked.change
    assert len(change.arguments) == 1
    assert (after.status, after.indices) != (worked.outcome.status, worked.outcome.indices)
    assert after.status == "complete" or lesson.reason.status == "complete"
    with mpmath.workdps(100):
        check_shown_values(lesson.problem.to_dict(), worked)


@each_lesson
def test_a_change_is_found_for_every_reason_without_the_lessons_help(lesson):
    [worked] = explain_problem(lesson.problem, "mine").worked
    assert worked.change[1].reason is not lesson.reason


@pytest.mark.parametrize("status", cgp.Status)
def test_the_command_teaches_a_status(status):
    text = explain(status.upper().replace("-", "_")).stdout
    assert text.startswith(f"{status} (exit code {status.exit_code})")
    assert max(map(len, text.splitlines())) <= 100
    found = json.loads(explain(status, "--json").stdout)
    assert text.count("\nOne change\n") == 1
    assert len(text.splitlines()) < 130
    others = [lesson["name"] for lesson in found["lessons"][1:]]
    assert re.findall(r"^certified-gp explain (\S+)$", text, re.MULTILINE) == others
    assert len(others) >= 2
    for lesson in found["lessons"]:
        assert cgp.run(problem_from_dict(lesson["problem"])).status == lesson["result"]["status"] == status


def test_the_working_is_the_one_done_by_hand():
    text = explain("tolerance-exceeded").stdout
    # (1/2 + √(2/3))² = 11/12 + √(2/3), and 5/3 − 11/12 = 3/4.
    for line in ("C⁻¹ = [ 1/3 ]", "is 1/2 + √(2/3) > √(5/3)?", "√(2/3) > 3/4?", "2/3 > 9/16? Yes"):
        assert line in text
    assert "So a(0) > a(1) + 1/2." in text
    assert "u = (1, -1) gives uᵀKu = -2 < 0" in explain("kernel-indefinite").stdout


@pytest.mark.parametrize(
    ("rows", "indices", "vector"),
    [
        ([[1, 30], [30, 1]], (0, 1), (1, -1)),
        ([[2, 0, -3], [0, 1, 0], [-3, 0, 2]], (0, 2), (1, 1)),
        ([[5, -3, -3], [-3, 5, -3], [-3, -3, 5]], (0, 1, 2), (1, 1, 1)),
        ([[1, 3], [3, 7]], (0, 1), (2, -1)),
    ],
)
def test_a_small_matrix_gets_a_witness_that_is_easy_to_check(rows, indices, vector):
    witness = cgp.certify_psd(rows).witness
    assert (witness.indices, witness.vector) == (indices, vector)


def test_the_overview_lists_every_lesson():
    text, listed = explain().stdout, json.loads(explain("--json").stdout)
    assert [item["status"] for item in listed] == list(cgp.Status)
    assert [name for item in listed for name in item["lessons"]] == [lesson.name for lesson in LESSONS]
    assert all(lesson.name in text and lesson.name in TOPICS for lesson in LESSONS)


@settings(max_examples=50)
@given(problems(rational=True, options=True) | problems(options=True))
def test_a_users_problem_is_shown_as_it_runs(document):
    problem = problem_from_dict({**document, "limits": {"max_precision": 256}})
    explained = explain_problem(problem, "mine")
    [worked] = explained.worked
    assert worked.outcome.to_dict() == cgp.run(problem).to_dict()
    assert worked.change is not None
    assert str(explained).count("\nt = ") == len(worked.sections) - 3
    with mpmath.workdps(100):
        check_shown_values(document, worked)


@pytest.mark.slow
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_known_case_is_explained_or_refused_as_too_large(path):
    problem, finished = cgp.load_problem(path), explain(path, "--json")
    if len(problem.candidates) > 16 or problem.horizon > 10:
        assert isinstance(finished.exception, cgp.LimitError)
        return
    [lesson] = json.loads(finished.stdout)["lessons"]
    assert lesson["result"] == cgp.run(problem).to_dict()
    assert lesson["change"]["result"]["message"] != lesson["result"]["message"]


small = st.fractions(0, 4, max_denominator=4)


@settings(max_examples=200)
@given(small, small, small, small)
@example(*map(Fraction, (1, 2, 0, 6)))
@example(*map(Fraction, (0, 6, 1, 2)))
def test_the_working_on_surds_leads_to_the_true_order(a, p, b, q):
    text = "\n".join(compare_surds(a, p, b, q))
    if leader := re.search("The (left|right) side has the larger fraction", text):
        outside_wins = "Yes" in text
        claimed = 1 if outside_wins == (leader[1] == "left") else -1
    else:
        assert not (">" in text and "<" in text)
        claimed = (">" in text) - ("<" in text)
    with mpmath.workdps(60):
        gap = literal.real(a - b) + mpmath.sqrt(literal.real(p)) - mpmath.sqrt(literal.real(q))
    assert claimed == (0 if abs(gap) < 1e-40 else mpmath.sign(gap))


def test_long_numbers_are_rounded_and_wide_matrices_are_split():
    assert [number(Fraction(text)) for text in ("1/3", "0.25", "1e-30")] == ["1/3", "1/4", "1e-30"]
    assert number(Fraction(10**5000, 3 * 10**5000 + 1)) == "≈0.3333"
    lines = matrix("C", [[f"{'9' * 20}{column:02}" for column in range(10)]])
    assert max(map(len, lines)) <= 96
    assert re.findall(r"9{20}(\d\d)", "".join(lines)) == [f"{column:02}" for column in range(10)]


def saved(folder, **changes):
    path = folder / "mine.json"
    path.write_text(json.dumps({**LESSONS[0].problem.to_dict(), **changes}))
    return path


def test_a_users_words_stay_text(tmp_path):
    finished = explain(saved(tmp_path, description="[red] {0} \x1b[2J"))
    assert finished.exit_code == 0
    assert "[red] {0} \\x1b[2J" in finished.stdout


def test_a_large_problem_is_refused_with_its_sizes(tmp_path):
    large = {"candidates": list(range(17)), "kernel": {"type": "rbf", "lengthscale": 1}, "horizon": 11}
    error = explain(saved(tmp_path, **large, oracle=None)).exception
    assert isinstance(error, cgp.LimitError)
    assert "17 candidates (the limit is 16) and 11 observations (the limit is 10)" in str(error)


@pytest.mark.parametrize(
    ("subject", "advice"),
    [
        ("compleet", "Did you mean complete?"),
        ("inadmissible", "Did you mean inadmissible-model?"),
        ("", "The statuses are complete"),
        ("missing.toml", "cannot read the file"),
    ],
)
def test_an_unknown_subject_gets_advice(subject, advice):
    error = explain(subject).exception
    assert isinstance(error, cgp.InputError)
    assert advice in str(error)
