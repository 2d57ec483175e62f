import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest
from test_problem_file import EVERY_DECIMAL, text_of
from typer.testing import CliRunner

from certified_gp.cli.app import app
from certified_gp.cli.schema import SCHEMAS, json_schema
from certified_gp.formats.problem_file import load_problem, problem_from_dict
from certified_gp.numbers.exact import limits

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def validator():
    return jsonschema.Draft202012Validator(json_schema("problem"))


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_published_schema_is_fresh(name):
    printed = json.loads(CliRunner().invoke(app, ["schema", name]).stdout)
    jsonschema.Draft202012Validator.check_schema(printed)
    path = f"docs/schemas/{name}.schema.json"
    assert json.loads((ROOT / path).read_text()) == printed, f"run: certified-gp schema {name} > {path}"


def test_it_accepts_written_and_stored_problems(validator):
    example = ROOT / "examples/yields.toml"
    everything = json.loads(text_of(**EVERY_DECIMAL))
    for document in (everything, tomllib.loads(example.read_text())):
        validator.validate(document)
        validator.validate(problem_from_dict(document, example.parent).to_dict())


@pytest.mark.shared
def test_it_accepts_every_case_and_each_loads_back(validator):
    cases = [path for path in (ROOT.parent / "shared/cases").glob("*.json") if "expected" not in path.name]
    assert cases
    for path in cases:
        validator.validate(json.loads(path.read_text()))
        stored = load_problem(path).to_dict()
        assert problem_from_dict(stored).to_dict() == stored


@pytest.mark.parametrize(
    "changes",
    [
        {"horizon": None},
        {"horizon": "true"},
        {"horizons": "1"},
        {"kernel": '{"type": "rbf", "nu": 1}'},
        {"kernel": '{"type": "sum", "kernels": [{"type": "gauss"}]}'},
        {"kernel": '{"type": "matrix"}'},
        {"candidates": '{"csv": "t.csv"}'},
        {"initial": '[{"index": 0, "x": [0], "y": 1}]'},
    ],
)
def test_it_rejects_what_the_loader_rejects(validator, changes):
    assert not validator.is_valid(json.loads(text_of(**changes)))


def test_every_limit_has_a_docstring_for_the_reference():
    described = re.findall(r'^([A-Z_]+) = .*\n"""', Path(limits.__file__).read_text("utf-8"), re.MULTILINE)
    assert described == [name for name in vars(limits) if name.isupper()]
