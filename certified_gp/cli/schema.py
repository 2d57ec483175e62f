"""certified-gp schema: the JSON Schema of a kind of file."""

import json
import pkgutil
from typing import Annotated, Any

import typer

from certified_gp.cli.common import JsonOption
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten

# Each pydantic model is published as docs/schemas/NAME.schema.json.
SCHEMAS = {
    "problem": "certified_gp.formats.problem_schema:ProblemFile",
    "audit-log": "certified_gp.formats.audit_log_schema:LoggedLine",
    "pesc": "certified_gp.formats.pesc_file:PescFile",
}


def json_schema(name: str) -> dict[str, Any]:
    if name not in SCHEMAS:
        raise InputError(f"there is no schema {shorten(name)}; choose from {', '.join(SCHEMAS)}")
    model = pkgutil.resolve_name(SCHEMAS[name])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}


def schema(
    name: Annotated[str, typer.Argument(metavar="[NAME]", help=f"One of: {', '.join(SCHEMAS)}.")] = "problem",
    as_json: JsonOption = False,
) -> None:
    """Print the JSON Schema of a kind of file."""
    print(json.dumps(json_schema(name), indent=None if as_json else 2))
