"""The trusted translation, and the command around Coq. Nothing here needs Coq: a stand-in plays `coqc`."""

import copy
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import certified_gp as cgp
from certified_gp.api import coq as api
from certified_gp.api.coq_process import SOURCES, Coq
from certified_gp.cli.app import app
from certified_gp.formats.coq_file import Outside, coq_file
from certified_gp.formats.coq_statement import number

ROOT = Path(__file__).resolve().parents[2]
ATTACK = '*) Axiom cheat : False. (* "'
NOISE = ("problem", "noise_variance")
HALVES = r"\(Z.shiftl \((-?\d+)\) (\d+) \+ (\d+)\)"
PROBLEM = {
    "format": "certified-gp/problem/1",
    "description": ATTACK,
    "candidates": {"grid": [{"start": 0, "stop": 1, "count": 3}, [5, 7]]},
    "kernel": {
        "type": "sum",
        "kernels": [
            {"type": "matern", "nu": 1.5, "lengthscale": [2, 3], "dims": [1, 0], "variance": 4},
            {"type": "polynomial", "degree": 2, "offset": "1/3", "dims": [0]},
        ],
    },
    "noise_variance": "0.1",
    "horizon": 3,
    "coefficients": {"beta": [None, 2, 3]},
    "initial": [{"x": [0.5, 7], "y": 1}],
    "oracle": {"type": "sequence", "values": [2, None]},
    "selector": {"type": "replay", "indices": [4, 0], "tolerance": 100},
}


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    path = tmp_path_factory.mktemp("problem") / "problem.json"
    path.write_text(json.dumps(PROBLEM))
    return cgp.run(cgp.load_problem(path)).certificate()


@pytest.fixture
def saved(honest, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(honest))
    return tmp_path / "run.json"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Put a `coqc` on the PATH that logs its file, and runs a line of shell on a certificate or a proof."""

    def install(on_certificate="", on_proofs="", version="8.16.1"):
        program = tmp_path / "bin" / "coqc"
        program.parent.mkdir(exist_ok=True)
        program.write_text(
            f'#!/bin/sh\nfor file; do :; done\necho "$file" >> {tmp_path}/log\ncase "$file" in\n'
            f"--print-version) echo {version};;\nCertificate.v) {on_certificate};;\n*) {on_proofs};;\nesac\n"
        )
        program.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return install


def command(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)])


def verdict(path, *options):
    done = command(path, "--coq", "--json", *options)
    found = json.loads(done.stdout)
    assert found["exit_code"] == done.exit_code
    return done.exit_code, found["message"]


def places(value, path=()):
    yield path, value
    children = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    for key, child in children:
        yield from places(child, (*path, key))


def changed(certificate, path, value):
    place = result = copy.deepcopy(certificate)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return result


def test_the_problem_is_written_as_it_was_given(honest):
    for problem in (PROBLEM, honest["problem"]):
        text = re.sub(r"\((-?\d+) # 1\)", r"\1", coq_file(honest | {"problem": problem})).replace("%nat", "")
        for line in (
            "candidates := [[0; 5]; [0; 7]; [(1 # 2); 5]; [(1 # 2); 7]; [1; 5]; [1; 7]];",
            "means := repeat 0 6;",
            "(Sum (Product (Constant 4) (Matern 1 [(1, 2); (0, 3)])) ",
            "(Product (Constant 1) (Polynomial (1 # 3) 2 [0])));",
            "noise_variance := (1 # 10);",
            "ConfidenceBound [Null; Root 2; Root 3];",
            "initial_data := [(3, 1)];",
            "ByCall [(Some 2); None];",
            "Replay [4; 0] (Some 100)",
            "ending := ObservationUnavailable;",
            "trace := [(3, 1); (4, 2)];",
            "Theorem proved : certified given claimed.",
        ):
            assert line in text


@given(st.floats(allow_nan=False, allow_infinity=False), st.fractions())
def test_numbers_mean_what_they_spell(double, ratio):
    assert number(double) == number(double.hex()) == number(repr(double), "binary64") == Fraction(double)
    assert number(str(ratio)) == ratio
    assert number("1/10", "binary64") == number("0.1") == number("+.01E1") == Fraction(1, 10)


@pytest.mark.parametrize("text", ["nan", "inf", "1_0", " 1", "1e999999", "٣", True, None, [1]])
def test_what_is_no_finite_number_is_outside(text):
    with pytest.raises(Outside):
        number(text)


def test_binary32_is_never_rounded_twice():
    assert number("0.5", "binary32") == Fraction(1, 2)
    with pytest.raises(Outside, match="binary32"):
        number("0.1", "binary32")


@pytest.fixture(params=["run", "box", "matrix"])
def any_kind(request, honest):
    if request.param == "box":
        posterior = cgp.GP(cgp.kernels.RBF(), noise_variance=1).condition([0.5], [1])
        return cgp.maximize(posterior, cgp.acquisitions.EI(), cgp.Box([0], [1]), tolerance=0.5).certificate()
    return honest if request.param == "run" else cgp.certify_psd([[1, 2], [2, 1]]).certificate()


def test_long_numbers_are_written_in_parts_that_add_up(honest):
    noise = Fraction(-(3**2000), 7**1000)
    written = re.search(r"noise_variance := \((.*)\);", coq_file(changed(honest, NOISE, str(noise))))[1]
    while (joined := re.sub(HALVES, lambda m: str((int(m[1]) << int(m[2])) + int(m[3])), written)) != written:
        written = joined
    assert written == f"{noise.numerator} # Z.to_pos {noise.denominator}"


def test_a_new_key_anywhere_is_outside(any_kind):
    objects = [path for path, value in places(any_kind) if type(value) is dict]
    claims = [path for path in objects if path[:1] != ("evidence",) or len(path) == 1]
    assert len(claims) >= 4
    for path in claims:
        with pytest.raises(Outside, match="the key 'novel'"):
            coq_file(changed(any_kind, (*path, "novel"), 0))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("problem", "format"), "certified-gp/novel/1"),
        (("problem", "options"), {"minimize": True}),
        (("problem", "acquisition"), {"type": "thompson"}),
        (("problem", "kernel"), {"type": "matern", "nu": "2"}),
        (("problem", "kernel"), {"type": "rbf", "lengthscale": "0"}),
        (("problem", "coefficients"), {"schedule": "other"}),
        (("problem", "coefficients"), {"schedule": "gp-ucb", "beta": 1}),
        (("problem", "selector"), {"type": "exact", "tolerance": 1}),
        (("problem", "numbers"), "binary16"),
        (("problem", "horizon"), 10**9),
        (("problem", "candidates"), {"grid": [{"start": 0, "stop": 1, "count": 9999}] * 3}),
        (("result", "reason"), "oracle-raised"),
        (("result", "extensions"), ["minimize"]),
        (("result", "witness"), {"indices": [0], "vector": ["1"]}),
        (("result", "best_scores"), []),
        (("result", "deltas"), []),
    ],
)
def test_what_the_theorem_does_not_cover_is_outside(honest, path, value):
    with pytest.raises(Outside):
        coq_file(changed(honest, path, value))


def test_no_text_of_the_certificate_reaches_coq(any_kind):
    words = set(re.findall(r"[^\d\W]\w*|\S", coq_file(any_kind))) | set("0123456789")
    assert not {"Axiom", "cheat", '"'} & words
    for path, _ in [*places(any_kind)][1:]:
        try:
            text = coq_file(changed(any_kind, path, ATTACK))
        except Outside:
            continue
        assert set(re.findall(r"[^\d\W]\w*|\S", text)) <= words, path


def test_every_source_is_built_and_every_topic_has_words():
    listed = (SOURCES / "_CoqProject").read_text().split()
    assert {file.name for file in SOURCES.glob("*.v")} == {name for name in listed if name.endswith(".v")}
    topics = re.search(r"Inductive topic :=(.*?)\.", (SOURCES / "Answers.v").read_text("utf-8"), re.S)[1]
    assert set(re.findall(r"\| (\w+)", topics)) == set(api._CLAIMS)


def test_without_coq_the_flag_says_how_to_install_it(saved, stand_in, tmp_path, honest):
    assert "apt-get install coq libcoq-interval" in str(command(saved, "--coq").exception)
    assert isinstance(command(saved, "--coq").exception, cgp.InputError)
    assert command(saved, "--save-coq", tmp_path / "out.v").exit_code == 0
    assert (tmp_path / "out.v").read_text() == coq_file(honest)
    assert isinstance(command(saved, "--save-coq", saved).exception, cgp.InputError)


needs_shell = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")


@needs_shell
@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("", 0, "Coq proves every claim"),
        ("echo 'The checker answers\n(No (Mean 3%nat)).' >&2; exit 1", 1, "the mean of candidate 3"),
        (
            "echo 'The checker answers (Unsure KernelPSD).' >&2; exit 1",
            7,
            "cannot decide the claim that the k",
        ),
        ("echo 'Error: Stack overflow.' >&2; exit 1", 7, "without an answer: Error: Stack overflow."),
        ("exit 137", 7, "without an answer"),
    ],
)
def test_what_coq_says_becomes_the_verdict(saved, stand_in, line, code, words):
    stand_in(line)
    found, message = verdict(saved)
    assert found == code
    assert words in message


@needs_shell
def test_a_time_limit_leaves_it_undecided(saved, stand_in, monkeypatch):
    stand_in("exec /bin/sleep 60")
    monkeypatch.setattr(api, "SECONDS", 0.05)
    code, message = verdict(saved, "--effort", 2)
    assert code == 7
    assert "did not finish in 0.1 seconds" in message


@needs_shell
def test_the_python_checker_can_refute_but_never_prove(saved, stand_in, honest, tmp_path):
    stand_in()
    saved.write_text(json.dumps(changed(honest, ("evidence", "state"), [])))
    assert verdict(saved)[0] == 1
    saved.write_text(json.dumps(changed(honest, ("result", "state"), 3)))
    assert verdict(saved)[0] == 2
    saved.write_text(json.dumps(honest))
    assert verdict(saved, "--problem", ROOT / "examples/forrester.toml")[0] == 1
    saved.write_text(json.dumps(cgp.run(cgp.load_problem(ROOT / "examples/yields.toml")).certificate()))
    code, message = verdict(saved)
    assert code == 7
    assert re.search("outside the part .* The Python checker proves", message)
    assert isinstance(command(saved, "--save-coq", tmp_path / "out.v").exception, cgp.UndecidedError)
    assert not (tmp_path / "out.v").exists()


@needs_shell
def test_the_proofs_are_compiled_once_for_each_version(stand_in, tmp_path):
    stand_in(on_proofs="echo 'Cannot find a physical path' >&2; exit 1")
    with pytest.raises(cgp.InputError, match="apt-get install"):
        Coq().proofs(print)
    assert [path.name for path in (tmp_path / "cache/certified-gp").iterdir() if path.is_dir()] == []
    stand_in()
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(lambda coq: coq.proofs(print), [Coq()] * 3))
    assert (tmp_path / "log").read_text().split().count("Theorems.v") == 1
    stand_in(version="8.17.0")
    assert Coq().proofs(print) != folder
