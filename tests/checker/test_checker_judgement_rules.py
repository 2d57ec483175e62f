"""Each rule of a judgement refuses its own kind of forgery, and nothing is printed on trust."""

import copy
import re
from fractions import Fraction

import pytest
from judged import changed, ends, honest, proved
from test_checker_box import closed_at, plus, remarked
from test_checker_mutations import places
from test_checker_printed_claims import others

from certified_gp.checker import check
from certified_gp.checker.judgements.question import VERDICTS
from certified_gp.formats.coq_statement import Outside, statement

slow = pytest.mark.slow
GOOD = {"result.verdict": "within-tolerance", "result.witness": None, "result.shortfall": ["0", "1e-6"]}


def times(factor):
    return lambda text: str(Fraction(text) * Fraction(factor))


@pytest.mark.parametrize(
    ("where", "changes", "rule", "words"),
    [
        ("best", {"problem.outputs.1.noise_variance": "-1/9"}, "R1", "variance is negative"),
        ("best", {"problem.outputs.2.added_variance": "-1"}, "R1", "variance is negative"),
        ("best", {"problem.outputs.0.kernel.variance": "-1"}, "R1", "does not cover"),
        ("best", {"problem.pick": 5}, "R1", "not an allowed point"),
        ("best", {"problem.forbidden": [*range(5)]}, "R1", "not an allowed point"),
        ("best", {"problem.tolerance": "-1"}, "R2", "negative"),
        ("best", {"result.shortfall.0": "-1"}, "R2", "negative"),
        ("best", {"result.shortfall.1": "1e-9"}, "R2", "too high"),
        ("best", {"result.shortfall.1": "inf"}, "R2", "too high"),
        ("best", {"result.verdict": "within-tolerance", "result.shortfall.1": "2e-6"}, "R2", "too high"),
        ("best", {"result.verdict": "miss"}, "R2", "needs a witness"),
        ("best", {"result.verdict": "undecided", "result.is_first": True}, "R2", "the first"),
        ("best", {"result.height": ["-99", "-98"]}, "R3", "is false"),
        ("miss", {"result.shortfall.1": "0"}, "R2", "not in order"),
        ("miss", {"result.witness": None, "result.verdict": "undecided"}, "R2", "needs a witness"),
        ("miss", {"result.witness": -1}, "R4", "not allowed"),
        ("miss", {"result.shortfall": lambda old: [times("1.001")(old[1]), "inf"]}, "R4", "by the low end"),
        ("miss", {"problem.tolerance": "1e9"}, "R4", "more than the tolerance"),
        ("miss", {"result.shortfall": lambda old: ["0", times("0.999")(old[0])]}, "R5", "is false"),
        ("miss", GOOD, "R5", "is false"),
        ("box-miss", {"result.witness.0.0": "1.0000000001"}, "R4", "not allowed"),
        ("box-miss", {"result.witness": lambda old: old * 2}, "R4", "not allowed"),
        ("box-miss", {"problem.box.inequalities": [[["1"], "-1"]]}, "R4", "not allowed"),
        ("box", {"result.verdict": "optimal"}, "R2", "too high"),
        ("box", {"evidence.layers": lambda layers: layers[:-1]}, "B3", "leaves"),
        ("box", {"evidence.layers": []}, "R5", "X8"),
        ("box", {"evidence.layers": closed_at(3)}, "R5", "closed cell"),
        ("box", {"evidence.layers": closed_at(3, "d")}, "R5", "closed cell"),
        ("box", {"evidence.layers": remarked("v", "f")}, "R5", "not far"),
        ("box", {"evidence.layers": remarked("v", "o")}, "B3", "does not break"),
        ("box", {"problem.pick.0": plus("-1/16"), "result.height": None}, "R5", "closed cell"),
    ],
)
@pytest.mark.parametrize("kind", ["constrained-ei", pytest.param("qLogNEI", marks=slow)])
def test_a_forgery_is_refuted_by_its_own_rule(kind, where, changes, rule, words):
    report = ends(changed(honest(kind, where), changes), "refuted", words)
    assert report.refuted[0].rule == rule


def test_a_forbidden_point_is_no_rival_and_no_witness():
    certificate = honest("constrained-ei", "miss")
    ends(changed(certificate, {"problem.forbidden": [certificate["result"]["witness"]]}), "refuted", "R4")
    rivals = [n for n in range(5) if n != certificate["problem"]["pick"]]
    report = proved(changed(certificate, {**GOOD, "problem.forbidden": rivals}))
    assert "of the 1 allowed point beats" in report.headline
    assert "may not be picked" in report.problem["points"]


@slow
@pytest.mark.parametrize("kind", ["qLogEHVI", "qPI", "EHVI"])
def test_a_score_that_is_not_convex_is_never_bounded_by_its_vertices_alone(kind):
    """Whatever its mark, such a cell gets the bound of lemma M8, and so the same verdict."""
    certificate = honest(kind, "box")
    proved(changed(certificate, {"evidence.layers": remarked("d", "v")}))
    for depth in range(4, len(certificate["evidence"]["layers"])):
        cut = (changed(certificate, {"evidence.layers": closed_at(depth, mark)}) for mark in "dv")
        assert len({check(each).verdict for each in cut}) == 1


@slow
@pytest.mark.parametrize(
    ("kind", "changes", "words"),
    [
        ("constrained-ei", {"evidence.layers": closed_at(2, "t")}, "closed cell"),
        ("EHVI", {"evidence.layers": []}, "X8"),
        ("ucb", {"evidence.layers": remarked("v", "t")}, "no tangents"),
        ("qEI", {"evidence.layers": remarked("v", "t")}, "no tangents"),
        ("qLogNEI", {"evidence.depth": {"0": 30}}, "X10 does not cover anchors"),
        (
            "qEI",
            {
                "problem.score.pending": [[["0"]]],
                "problem.score.draws.0": lambda rows: [[*r, "0"] for r in rows],
                "result.height": None,
            },
            "pending",
        ),
    ],
)
def test_a_lemma_is_not_used_outside_its_conditions(kind, changes, words):
    ends(changed(honest(kind, "box"), changes), "refuted", words)


@pytest.mark.parametrize(
    ("kind", "where", "changes", "words"),
    [
        ("ei", "best", {"problem.outputs": []}, "needs an output"),
        ("ei", "best", {"problem.points": []}, "equally many"),
        ("ei", "best", {"problem.points.1": ["0", "0"]}, "2 coordinates"),
        ("ei", "best", {"problem.outputs.0.reads": []}, "only a box"),
        ("ei", "best", {"problem.outputs.0.y": []}, "a y for each x"),
        ("ei", "best", {"problem.outputs.0.mean": ["0"]}, "a list of 11"),
        ("ei", "best", {"problem.unit": "prior-deviation"}, "not one of"),
        ("ei", "best", {"result.shortfall": ["0"]}, "[low, high]"),
        ("ei", "best", {"problem.score.type": "feasibility"}, "unknown"),
        ("ei", "best", {"problem.score.objective": {"weights": {}, "shift": "0"}}, "needs a weight"),
        ("ei", "best", {"problem.score.constraints": {"bounds": {"1": ["1", "1"]}}}, "low < high"),
        ("ei", "best", {"problem.score.constraints": {"bounds": {"3": ["0", "1"]}}}, "'3'"),
        ("ucb", "best", {"problem.score.beta": "-1"}, "beta is negative"),
        ("ucb", "best", {"problem.score.constraints": {"bounds": {"1": ["0", "1"]}}}, "never negative"),
        ("feasible", "best", {"problem.score.constraints.bounds": {}}, "needs some"),
        ("EHVI", "best", {"problem.score.objectives_of": [0, 0]}, "distinct outputs"),
        ("EHVI", "best", {"problem.score.upper.0.0": "-9"}, "below its lower end"),
        ("qEI", "best", {"problem.score.jitter": ["-1"]}, "none of them negative"),
        ("qEI", "best", {"problem.score.draws.0.0": []}, "do not fit"),
        ("pending", "best", {"problem.score.batch": 2}, "against a box"),
        ("ei", "box-miss", {"evidence": {}}, "only the high end"),
        ("ei", "box-miss", {"problem.pick": []}, "each column"),
        (
            "ei",
            "box-miss",
            {"problem.outputs.1.reads": [{"columns": [1], "scale": "1", "shift": "0"}]},
            "reads",
        ),
        ("ei", "box", {"evidence.depth": {"0": 0}}, "between 1 and"),
        ("ucb", "box", {"problem.outputs.0.kernel": {"type": "polynomial"}}, "one prior variance"),
    ],
)
def test_a_file_that_states_no_judgement_is_malformed(kind, where, changes, words):
    ends(changed(honest(kind, where), changes), "malformed", words)


def is_weaker(path, old, new):
    """The changes that may show: a wider enclosure, a weaker verdict, or another witness that is verified."""
    if re.search(r"(shortfall|height)\.[01]$", path):
        return (Fraction(new) > Fraction(old)) == path.endswith("1")
    is_implied = (old, new) == ("optimal", "within-tolerance") or new == "undecided"
    return is_implied or "witness" in path or "is_first" in path


@pytest.mark.parametrize(
    ("kind", "where"),
    [
        ("constrained-ei", "miss"),
        *(
            pytest.param(*own, marks=slow)
            for own in [("qLogNEI", "best"), ("weighted-ucb", "box"), ("batch", "box-miss")]
        ),
    ],
)
def test_no_field_of_a_result_is_printed_on_trust(kind, where):
    certificate = honest(kind, where)
    true, refused = proved(certificate), 0
    for path, old in places(certificate["result"], "result"):
        options = [*VERDICTS] if old in VERDICTS else [not old] if type(old) is bool else others(old)
        for new in options:
            report = check(changed(certificate, {path: new}))
            if report.verdict != "proved":
                assert (report.headline, report.details, report.result) == ("", {}, None)
                refused += 1
            elif (report.headline, report.details) != (true.headline, true.details):
                assert is_weaker(path, old, new), (path, new)
    assert refused >= 4


@slow
@pytest.mark.parametrize("kind", ["weighted-constrained", "EHVI", "constrained", "running", "qLogNEHVI"])
def test_any_change_to_the_question_shows_and_none_raises(kind):
    certificate = honest(kind, "miss")
    true = proved(certificate)
    for path, old in places(certificate["problem"], "problem"):
        if not re.search(r"\.([2-9]|\d\d)(\.|$)", path):
            for new in [*others(old)[:1], None if type(old) is not bool else not old]:
                forged = changed(certificate, {path: new})
                if forged != certificate:
                    assert check(forged).problem != true.problem
                    assert check(forged, problem=certificate["problem"]).verdict != "proved", path


def test_the_words_name_what_was_judged_against_what():
    certificate = honest("constrained-ei", "miss")
    report = proved(certificate, problem=copy.deepcopy(certificate["problem"]))
    lines = str(report).split("\n")
    assert lines[0].startswith("PROVED")
    assert lines[1].startswith(
        "By expected improvement times the probability of feasibility, the pick is NOT good"
    )
    assert f"point {certificate['result']['witness']} (" in lines[1]
    assert lines[1].endswith("more than the tolerance, 1e-6 in the logarithm of the score.")
    assert "output 2 is feasible if at least -1 and at most 0.5" in report.problem["score"]


def test_coq_leaves_a_judgement_outside():
    with pytest.raises(Outside, match="judgement"):
        statement(honest("constrained-ei", "best"))
