"""Coq itself: it proves honest certificates, rejects false ones, and cannot prove a broken checker sound."""

import copy
import json
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import literal
import pytest
from coq_batch import answers
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import certified_gp as cgp
from certified_gp.api.coq_process import SOURCES, Coq
from certified_gp.cli.app import app

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests" / "checker"))
from forge import bare, certify, diagonal, matrix_certificate, problem, prove, put, table, witness  # noqa: E402

pytestmark = pytest.mark.slow
HAIR = Fraction(1, 10**20)
REPLAY = {"type": "replay", "indices": [0, 1, 3]}
# The cases that the theorem does not cover, and a word of why.
OUTSIDE = {
    "hard-general-matern": "half-integer",
    "invalid-euclidean-periodic": "exp_sine_squared",
    "invalid-nan-observation": "not finite",
    "kernels-composite": "periodic",
    "kernels-tanimoto": "tanimoto",
    "tie-markov": "comparison-undecided",
}


@pytest.fixture(autouse=True)
def cache(request, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(request.config.cache.mkdir("coq")))


def command(*arguments):
    done = CliRunner().invoke(app, ["check", *map(str, arguments), "--coq", "--json"])
    return done.exit_code, json.loads(done.stdout)


def test_the_demo_is_proved_and_its_forgery_is_not(tmp_path):
    certificate, path = (
        cgp.run(cgp.load_problem(ROOT / "examples/forrester.toml")).certificate(),
        tmp_path / "a",
    )
    path.write_text(json.dumps(certificate))
    code, found = command(path, "--problem", ROOT / "examples/forrester.toml")
    assert (code, found["coq"]["verdict"], found["result"][:8]) == (0, "proved", "complete")
    path.write_text(json.dumps(put(certificate, "result.state.mean.3", ["7", "8"])))
    code, found = command(path)
    assert (code, found["result"]) == (1, None)
    assert found["coq"]["message"] == "Coq rejects the claim about the mean of candidate 3"


def test_every_case_is_proved_or_known_to_be_outside():
    paths = [path for path in sorted((ROOT / "tests/cases").glob("*.json")) if "expected" not in path.name]
    found = answers(cgp.run(cgp.load_problem(path)).certificate() for path in paths)
    assert len(found) >= 60
    for path, answer in zip(paths, found, strict=True):
        assert OUTSIDE[path.stem] in answer if path.stem in OUTSIDE else answer == "Yes", path.stem


def nudged(certificate, path, sign):
    """One bound is moved just past the true value, which `certify` pads by far less."""
    place = certificate
    for key in path.split("."):
        place = place[int(key) if key.isdigit() else key]
    return put(copy.deepcopy(certificate), path, str(Fraction(place) + sign * HAIR))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"kernel": {"type": "matern", "nu": "7/2", "lengthscale": "2"}, "coefficients": {"beta": "3"}},
        {"kernel": {"type": "rational_quadratic", "alpha": "2"}, "coefficients": {"schedule": "gp-ucb"}},
        {"acquisition": {"type": "ei", "xi": "1/10"}},
        {"acquisition": {"type": "pi"}},
    ],
    ids=["rbf", "matern", "schedule", "ei", "pi"],
)
def test_each_bound_is_true_to_twenty_digits(changes):
    """`certify` computes with mpmath, so this also compares the definitions of Statement.v with another's."""
    honest = certify(problem(selector=REPLAY, **changes), REPLAY["indices"])
    bounds = {
        ("deltas.1", -1): "Pick 1",
        ("delta_floors.1", 1): "Shortfall 1",
        ("best_scores.2.0", 1): "BestScore 2",
        ("best_scores.2.1", -1): "BestScore 2",
        ("state.mean.0.0", 1): "Mean 0",
        ("state.mean.4.1", -1): "Mean 4",
        ("state.variance.2.0", 1): "Variance 2",
        ("state.variance.4.1", -1): "Variance 4",
    }
    if "acquisition" in changes:
        bounds |= {("log_best_scores.1.0", 1): "BestScore 1", ("log_best_scores.1.1", -1): "BestScore 1"}
    found = answers([honest, *(nudged(honest, f"result.{path}", sign) for path, sign in bounds)])
    assert found == ["Yes", *(f"No {topic}" for topic in bounds.values())]


def test_false_claims_about_the_run_are_rejected():
    once = {"horizon": 1, "oracle": {"type": "sequence", "values": ["0"]}}
    flat = problem(mean="0", **once)
    twice = problem(initial=[{"index": 0, "y": "0"}] * 2)
    repeated = {"trace": twice["initial"], "witness": witness([0, 1], [1, -1])}
    forgeries = [
        (certify(flat, [1]), "Pick 0"),  # candidate 0 ties with it
        (certify(problem(**once), [1]), "Pick 0"),
        (certify(problem(), [2]), "Ending"),
        (put(certify(problem()), "result.trace.1.y", "7"), "Trace"),
        (put(certify(problem()), "result.state.t", 2), "State"),
        (put(certify(problem(**once)), "problem.noise_variance", "-1e-99"), "Validation"),
        (put(certify(flat), "problem.kernel", table(diagonal(1, 1, 1, 1, -HAIR))), "KernelPSD"),
        (put(certify(flat), "problem.kernel", {"type": "rbf", "variance": "-1"}), "KernelPSD"),
        (put(certify(twice, [2]), "problem.noise_variance", "0"), "Definite 2"),
        (bare(twice, "covariance-singular", **repeated), "Witness"),
        (bare(problem(), "kernel-indefinite", witness=witness([0, 1], [1, -1])), "Witness"),
        (bare(problem(), "negative-noise"), "Ending"),
        (certify(problem(selector=REPLAY | {"tolerance": "9"}), [0], "tolerance-exceeded"), "Shortfall 0"),
        (certify(problem(selector=REPLAY), [0], "no-usable-pick"), "Ending"),
        (certify(problem(), [2], "oracle-unavailable"), "Trace"),
    ]
    assert answers(forged for forged, _ in forgeries) == [f"No {topic}" for _, topic in forgeries]
    assert all(cgp.check(forged).verdict == "refuted" for forged, _ in forgeries)


def test_a_false_tie_is_not_believed():
    def mirrored(y):
        initial = [{"index": 0, "y": "1"}, {"index": 1, "y": y}]
        return problem(candidates=["-2", "2", "-1", "1"], mean="0", initial=initial, oracle=None)

    honest = prove(mirrored("1") | {"oracle": {"type": "sequence", "values": ["0"]}})
    assert honest["evidence"]["steps"][0]["ties"]
    forged = copy.deepcopy(honest)
    for path in ("problem.initial.1.y", "result.trace.1.y"):
        put(forged, path, str(1 + Fraction(1, 10**70)))
    assert answers([honest, forged]) == ["Yes", "No Pick 2"]


def test_the_verdicts_on_matrices_are_those_of_the_definition():
    matrices = [diagonal(1, HAIR), diagonal(1, 0), diagonal(1, -HAIR), [[1, 2], [3, 9]], [[0, 1], [1, 0]]]

    @settings(max_examples=15)
    @given(
        st.lists(st.lists(st.integers(-3, 3), min_size=3, max_size=3), min_size=1, max_size=5), st.booleans()
    )
    def draw(rows, lowered):
        gram = [[sum(a * b for a, b in zip(x, y, strict=True)) for y in rows] for x in rows]
        gram[0][0] -= lowered * HAIR
        matrices.append(gram)

    draw()
    matrices = [[[*map(Fraction, row)] for row in rows] for rows in matrices]
    assert answers(cgp.certify_psd(rows).certificate() for rows in matrices) == ["Yes"] * len(matrices)
    claims = [
        (rows, verdict) for rows in matrices for verdict in ("positive-definite", "positive-semidefinite")
    ]
    expected = ["Yes" if literal.psd_verdict(rows) == verdict else "No Verdict" for rows, verdict in claims]
    assert answers(matrix_certificate(*claim) for claim in claims) == expected


@pytest.mark.parametrize(
    ("kernel", "rule"),
    [
        (cgp.kernels.Matern(nu=1.5, lengthscale=0.4), cgp.acquisitions.UCB(2, minimize=True)),
        (cgp.kernels.RBF(lengthscale=0.3, variance=2), cgp.acquisitions.EI()),
    ],
)
def test_the_maximum_over_a_box(kernel, rule):
    posterior = cgp.GP(kernel, mean=0.25, noise_variance=0.01).condition(
        [0, 0.3, 0.3, 1], [0.1, 0.5, 0.4, 0.2]
    )
    honest = cgp.maximize(posterior, rule, cgp.Box([0], [1])).certificate()
    low, high = map(Fraction, honest["result"]["value"])

    def forged(**result):
        return honest | {"result": honest["result"] | result}

    loose = {"status": "acquisition-inconclusive", "log_value": None}
    # The prover's point scores at least `low`. It is inside the box, and both ends score far less.
    forgeries = {
        "No Ceiling": forged(value=["-9", str(low - abs(low) / 10**5)], **loose),
        "No Point": forged(value=[str(high + HAIR), "9"], **loose),
        "No Tolerance": forged(value=[str(low), str(high + 1)]),
    }
    outside = forged(x=[str(1 + HAIR)], value=["-9", "9"], **loose)
    assert answers([honest, outside, *forgeries.values()]) == ["Yes", "No Point", *forgeries]


def test_numbers_of_thousands_of_digits():
    honest = certify(problem(horizon=0))
    ends = [["-1e-9999", "1e9999"], ["1e-9999", "1"], ["-1e9999", "-1e-9999"]]
    found = answers(put(copy.deepcopy(honest), "result.state.mean.0", pair) for pair in ends)
    assert found == ["Yes", "No Mean 0", "No Mean 0"]


@pytest.mark.parametrize(
    ("name", "rule", "broken"),
    [
        ("BoxChecker.v", "(lift + norm * r) (s + r)", "(lift + norm * r) s"),
        ("Steps.v", "(pick c) x above_zero)", "(pick c) x nonnegative)"),  # a later index may win a tie
        (
            "Steps.v",
            "nonnegative (lead + exact (delta c))",
            "nonnegative (lead + integer 2 * exact (delta c))",
        ),
        ("Beliefs.v", ":= (variance_at g x + noise_at)%num", ":= (variance_at g x - noise_at)%num"),
        (
            "Definiteness.v",
            "=> above_zero (a n n) <&> check_definite",
            "=> nonnegative (a n n) <&> check_definite",
        ),
        ("Entries.v", "Polynomial c _ _ => nonnegative (exact c)", "Polynomial c _ _ => Yes"),
        ("Ties.v", "perhaps (is_permutation t l)", "perhaps true"),
        (
            "Checker.v",
            "(Z.of_nat (length D) =? horizon given)%Z",
            "(Z.of_nat (length D) <=? horizon given)%Z",
        ),
    ],
)
def test_a_broken_rule_has_no_proof_of_soundness(tmp_path, name, rule, broken):
    coq = Coq()
    folder = shutil.copytree(coq.proofs(print), tmp_path / "proofs")
    text = (folder / name).read_text("utf-8")
    assert text.count(rule) == 1
    text = text.replace(rule, broken)
    # The broken definition is itself accepted, so what fails is a proof about it.
    (folder / name).write_text(text, "utf-8")
    said = coq.compile(folder / name, folder)
    line = int(said.partition(" line ")[2].partition(",")[0])
    before = "\n".join(text.split("\n")[:line])
    assert before.rindex("Proof.") > max(before.rindex("\nDefinition"), before.index(broken))


@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        ("Theorem a : True. Proof. easy. Qed.", True),
        ("Theorem a : False. Admitted.", False),
        ("Hypothesis cheat : False.\nTheorem a : False. Proof. exact cheat. Qed.", False),
    ],
)
def test_the_build_refuses_what_is_assumed(tmp_path, text, accepted):
    shutil.copy(SOURCES / "build", tmp_path)
    (tmp_path / "_CoqProject").write_text("Theorems.v\n")
    (tmp_path / "Theorems.v").write_text(text)
    done = subprocess.run(["bash", tmp_path / "build", tmp_path / "out"], capture_output=True, text=True)
    assert (done.returncode == 0) == accepted, done.stdout + done.stderr
    assert "Error" not in done.stderr
