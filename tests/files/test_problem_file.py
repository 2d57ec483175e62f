import json
import math
import struct
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import certified_gp as cgp
from certified_gp.formats.documents import parse_json
from certified_gp.formats.problem_file import load_problem, problem_from_dict
from certified_gp.numbers.exact.errors import InputError, LimitError

PLAIN = {
    "format": '"certified-gp/problem/1"',
    "candidates": "[0, 1, 2]",
    "kernel": '{"type": "rbf"}',
    "noise_variance": "1",
    "horizon": "2",
    "coefficients": "2",
}
TOML = """format = "certified-gp/problem/1"
candidates = [0, 1, 2]
kernel = { type = "rbf" }
horizon = 2
coefficients = 2
"""
EVERY_DECIMAL = {
    "candidates": '{"grid": [[0.1], {"start": 0.1, "stop": 0.1, "count": 1}]}',
    "kernel": """{"type": "sum", "kernels": [{"type": "matrix", "values": [[0.1]]},
        {"type": "matern", "nu": "0.1", "lengthscale": [0.1, 0.1], "variance": 0.1}]}""",
    "mean": "0.1",
    "noise_variance": "0.1",
    "coefficients": '{"beta": [null, 0.1]}',
    "initial": '[{"x": [0.1, 0.1], "y": 0.1, "noise_variance": 0.1}]',
    "oracle": '{"type": "sequence", "values": [0.1, null]}',
    "selector": '{"type": "replay", "indices": [0], "tolerance": 0.1}',
    "limits": '{"max_precision": 256}',
    "options": '{"added_variance": 0.1, "minimize": true, "selectable": 1, "assume_true_model": true}',
}


def text_of(**changes):
    pairs = {**PLAIN, **changes}.items()
    return "{" + ", ".join(f'"{key}": {value}' for key, value in pairs if value is not None) + "}"


def read(folder=None, **changes):
    return problem_from_dict(parse_json(text_of(**changes)), folder)


def read_toml(folder, extra):
    (folder / "p.toml").write_text(TOML + extra)
    return load_problem(folder / "p.toml")


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        ("0.1", Fraction(1, 10)),
        ("-1e-999", Fraction(-1, 10**999)),
        ("1e400", 10**400),
        ("9007199254740993", 2**53 + 1),
        ('"1/3"', Fraction(1, 3)),
        ('"0x1.8p-1"', Fraction(3, 4)),
    ],
)
def test_a_literal_means_what_it_spells_in_both_syntaxes(tmp_path, literal, value):
    assert read(noise_variance=literal).noise_variance == value
    assert read_toml(tmp_path, f"noise_variance = {literal}").noise_variance == value


def test_toml_has_underscores_nan_and_a_stand_in_for_null(tmp_path):
    problem = read_toml(
        tmp_path,
        'noise_variance = 1_000.000_1\nmean = nan\noracle = {type = "table", values = [1, "", 0x10]}',
    )
    assert problem.noise_variance == Fraction(10_000_001, 10_000)
    assert math.isnan(problem.mean.at())
    assert [problem.oracle.at(i) for i in range(3)] == [1, None, 16]


@pytest.mark.parametrize(
    ("reading", "tenth"),
    [
        ("exact", Fraction(1, 10)),
        ("binary64", Fraction(0.1)),
        ("binary32", Fraction(*struct.unpack("f", struct.pack("f", 0.1)))),
    ],
)
def test_the_reading_applies_to_every_decimal_and_survives_storing(reading, tenth):
    problem = read(numbers=f'"{reading}"', **EVERY_DECIMAL)
    stored = problem_from_dict(parse_json(json.dumps(problem.to_dict())))
    assert stored.to_dict() == problem.to_dict()
    for p in (problem, stored):
        (table, matern), (first,) = p.kernel.kernels, p.initial
        values = [
            *p.candidates.given(0),
            table.values.at(0, 0),
            matern.nu,
            matern.variance,
            *matern.lengthscale,
        ]
        values += [p.mean.at(), p.noise_variance, p.coefficients.given_at(1), first.y, first.noise_variance]
        values += [p.oracle.at(0), p.selector.tolerance, p.added_variance.at()]
        assert set(values) == {tenth}
        assert (first.index, p.max_precision, p.minimize) == (0, 256, True)


def test_integers_are_rounded_but_not_ratios_hex_floats_or_indices():
    problem = read(
        numbers='"binary32"',
        candidates='[16777217, "1/3", "0x1000001"]',
        initial='[{"index": 16777217, "y": 16777217}]',
    )
    assert [problem.candidates.given(i)[0] for i in range(3)] == [2**24, Fraction(1, 3), 2**24 + 1]
    assert (problem.initial[0].index, problem.initial[0].y) == (2**24 + 1, 2**24)


def test_a_grid_runs_through_its_last_axis_first():
    candidates = read(candidates='{"grid": [[5, 7], {"start": 0, "stop": 1, "count": 4}]}').candidates
    assert [candidates.given(i) for i in range(8)] == [[a, Fraction(b, 3)] for a in (5, 7) for b in range(4)]


def test_listed_labels_are_encoded_in_order_of_appearance():
    problem = read(
        candidates='[["b", 0.1], ["a", 2], ["b", 3]]',
        options='{"one_hot": [0]}',
        initial='[{"x": ["b", 3], "y": 1}]',
    )
    assert [problem.candidates.points.row(i) for i in (0, 1)] == [(1, 0, Fraction(1, 10)), (0, 1, 2)]
    assert problem.initial[0].index == 2
    assert problem_from_dict(problem.to_dict()).to_dict() == problem.to_dict()


@pytest.mark.parametrize(
    "changes",
    [
        {"noise_variance": '"nan"'},
        {"noise_variance": "-1e-999"},
        {"horizon": "-1"},
        {"horizon": "1.5"},
        {"mean": "[1, 2]"},
        {"coefficients": "[1]"},
        {"coefficients": "null"},
        {"candidates": "[]"},
        {"candidates": '[0, "inf"]'},
        {"initial": '[{"index": 3, "y": 0}]'},
        {"initial": '[{"x": [0.5], "y": 0}]'},
        {"kernel": '{"type": "matrix", "values": [[1, 0], [0, 1]]}'},
        {"kernel": '{"type": "rbf", "lengthscale": [1, 2]}'},
    ],
)
def test_a_broken_rule_loads_and_gets_a_status(changes):
    assert cgp.run(read(**changes)).status == "inadmissible-model"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *(({key: None}, f"the key '{key}' is missing") for key in PLAIN),
        ({"format": '"certified-gp/problem/2"'}, "format: it must be"),
        ({"Horizon": "1"}, "unknown key 'Horizon'; did you mean 'horizon'?"),
        ({"kernel": '{"type": "rbf", "nu": 1}'}, "kernel: unknown key 'nu'"),
        ({"kernel": '{"type": "rbf", "type": "rbf"}'}, "kernel: the key 'type' is repeated"),
        ({"kernel": '{"type": "gauss"}'}, "this has the type 'gauss'"),
        ({"kernel": '{"type": "rbf", "lengthscale": null}'}, "kernel.lengthscale: null is not a number"),
        ({"kernel": '{"type": "matrix"}'}, "kernel: give exactly one of the keys values, csv, npy"),
        (
            {"kernel": '{"type": "sum", "kernels": [{"type": "rbf"}, {"type": "matern", "nu": "x"}]}'},
            "kernel.kernels[1].nu: 'x' is not a number",
        ),
        ({"mean": "[0, NaN, 0]"}, "mean[1]: NaN is not valid JSON"),
        ({"horizon": "true"}, "horizon: True is not a number"),
        ({"candidates": "[1, true]"}, "candidates: entry [1]: True is not a number"),
        ({"candidates": "[[1, 2], [3]]"}, "candidates: entry [1] must be a list of length 2"),
        ({"candidates": '[[1, "1_0"]]'}, "candidates: entry [0][1]: '1_0' is not a number"),
        ({"candidates": "3"}, "candidates: give a list"),
        ({"candidates": '{"csv": "a.csv", "columns": ["x"]}'}, "has to be self-contained"),
        ({"initial": '[{"index": 0.5, "y": 1}]'}, "initial[0].index: '0.5' is not a whole number"),
        ({"initial": '[{"index": 0, "x": [0], "y": 1}]'}, "initial[0]: give exactly one of"),
        ({"oracle": '{"type": "table", "values": [1]}'}, "oracle: the table has 1 value for 3 candidates"),
        ({"oracle": '{"type": "table", "csv": "a.csv"}'}, "oracle: the keys csv and column go together"),
        ({"options": '{"minimize": "false"}'}, "options.minimize: give true or false"),
        ({"options": '{"one_hot": ["a"]}'}, "options.one_hot: listed candidates have no column names"),
        ({"numbers": '"double"'}, "numbers: give"),
        ({"horizon": "2,"}, "line 1, column"),
    ],
)
def test_an_error_names_the_place_and_the_cause(changes, message):
    with pytest.raises(InputError) as caught:
        read(**changes)
    assert message in str(caught.value)


def nested_kernel(depth):
    return '{"type": "sum", "kernels": [' * depth + '{"type": "rbf"}' + "]}" * depth


@pytest.mark.parametrize(
    "changes",
    [
        {"mean": "1e10000000"},
        {"mean": "1" * 5000},
        {"mean": "[" * 100_000 + "]" * 100_000},
        {"horizon": "1e12"},
        {"candidates": '{"grid": [{"start": 0, "stop": 1, "count": 1e15}]}'},
        {"kernel": '{"type": "polynomial", "degree": 1e9}'},
        {"kernel": nested_kernel(40)},
        {"kernel": nested_kernel(400)},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_input_past_a_limit_is_refused(changes):
    with pytest.raises(LimitError):
        read(**changes)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("noise_variance = 1\nhorizon = 3\n", "a key is repeated.*horizon = 3"),
        ("noise_variance = 2024-01-01", "noise_variance: .* is not a number"),
        ("noise_variance = " + "1" * 5000, "4,000 digits"),
        ("noise_variance = 0x" + "f" * 5000, "4,000 digits"),
        ("noise_variance = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
    ],
    ids=["repeat", "date", "long", "long-hex", "deep"],
)
def test_bad_toml_names_the_file_and_the_cause(tmp_path, extra, message):
    with pytest.raises(InputError, match=rf"p\.toml: .*{message}"):
        read_toml(tmp_path, extra)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read the file"),
        (b" \n", "empty"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"[]", "one object"),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "p.json").write_bytes(content)
    with pytest.raises(InputError, match=rf"p\.json: .*{message}"):
        load_problem(tmp_path / "p.json")


def test_npy_entries_keep_their_binary_value_and_stay_arrays(tmp_path):
    points = np.random.default_rng(0).random((1_000_000, 2))
    np.save(tmp_path / "x.npy", points)
    np.save(tmp_path / "y.npy", points[:, 0].astype(">f4"))
    problem = read(
        tmp_path,
        numbers='"binary32"',
        candidates='{"npy": "x.npy"}',
        mean='{"npy": "y.npy"}',
        oracle='{"type": "table", "npy": "y.npy"}',
    )
    assert problem.candidates.points.are_doubles
    assert problem.oracle.values.are_doubles
    assert np.array_equal(problem.candidates.points.nearest, points)
    assert problem.oracle.at(7) == problem.mean.at(7) == Fraction(float(np.float32(points[7, 0])))


def test_paths_are_relative_to_the_problem_file(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "k.csv").write_text("2,0.1\n0.1,2\n")
    text = text_of(candidates="[0, 1]", kernel='{"type": "matrix", "csv": "../k.csv"}')
    (tmp_path / "inner" / "p.json").write_text(text, encoding="utf-8-sig")
    assert load_problem(tmp_path / "inner" / "p.json").kernel.values.row(0) == (2, Fraction(1, 10))


def places(value, keys=()):
    yield keys
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, (*keys, key))


JUNK = [
    None,
    True,
    -1,
    10**30,
    "",
    "nan",
    "\0",
    "\ud800",
    [],
    [[]],
    [None],
    [[[1]]],
    {},
    {"type": []},
    {"npy": "\0"},
]


def test_any_wrong_value_loads_or_is_an_input_error(tmp_path):
    text = text_of(**EVERY_DECIMAL)
    outcomes = set()
    for *keys, last in list(places(parse_json(text)))[1:]:
        for junk in JUNK:
            document = parent = parse_json(text)
            for key in keys:
                parent = parent[key]
            parent[last] = junk
            try:
                stored = problem_from_dict(document, tmp_path).to_dict()
            except InputError:
                outcomes.add("refused")
            else:
                assert problem_from_dict(stored).to_dict() == stored
                outcomes.add("loaded")
    assert outcomes == {"refused", "loaded"}


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_binary64_gives_back_the_floats_that_a_program_wrote(values):
    candidates = read(numbers='"binary64"', candidates=json.dumps(values)).candidates
    assert [candidates.given(i)[0] for i in range(len(values))] == list(map(Fraction, values))


def test_a_type_may_be_typed_in_any_case():
    typed = {
        "kernel": '{"type": "Sum", "kernels": [{"type": "RBF"}, {"type": " Matern"}]}',
        "oracle": '{"type": "TABLE", "values": [1, 2, 3]}',
        "selector": '{"type": "Exact"}',
    }
    text = text_of(**typed)
    clean = text.lower().replace('" matern"', '"matern"')
    assert problem_from_dict(parse_json(text)).to_dict() == problem_from_dict(parse_json(clean)).to_dict()


def test_work_that_cannot_fit_the_memory_is_refused_before_it_starts(monkeypatch):
    calls = []
    problem = cgp.Problem(
        candidates=np.arange(10_000), kernel=cgp.kernels.RBF(), noise_variance=1, horizon=200, coefficients=2
    )
    monkeypatch.setattr("certified_gp.numbers.exact.memory.memory_size", lambda: 10**7)
    with pytest.raises(cgp.LimitError, match=r"this run needs about .* lower the horizon"):
        cgp.run(problem, lambda index, x: calls.append(index))
    with pytest.raises(cgp.LimitError, match="this grid needs about"):
        cgp.Candidates.grid(range(1000), range(1000))
    assert not calls
    assert cgp.run(problem.replace(horizon=1), lambda index, x: 1).status == "complete"
