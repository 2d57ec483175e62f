"""Building blocks for the pydantic schemas of files, and validation whose errors name the key."""

import difflib
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, TypeVar, Union, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    Tag,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails, core_schema

from certified_gp.formats.documents import at_key
from certified_gp.formats.values import read_array, read_number, read_observations, read_whole_number
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, LimitError
from certified_gp.numbers.exact.scalars import Number, Reading, shorten

NUMBER_SCHEMA = {"type": ["number", "string"]}
_CAUSES = {
    "model_type": "give an object with keys",
    "list_type": "give a list",
    "tuple_type": "give a list",
    "bool_type": "give true or false",
    "string_type": "give text in quotes",
    "string_pattern_mismatch": "this is not a file name",
    "too_short": "the list is empty",
}


def _describe_alternatives(schema: dict[str, Any], model: type[Any]) -> None:
    if model.exactly_one_of:
        schema["oneOf"] = [
            {"required": [key], "properties": {key: {"not": {"type": "null"}}}}
            for key in model.exactly_one_of
        ]


class Part(BaseModel):
    """An object of a file. It has no keys but its fields, and no value is converted to fit."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, defer_build=True, json_schema_extra=_describe_alternatives
    )
    exactly_one_of: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                close = difflib.get_close_matches(str(key)[:100].lower(), known, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(known)}"
                raise InputError(f"unknown key {shorten(key)}; {hint}")
        if cls.exactly_one_of and sum(given.get(key) is not None for key in cls.exactly_one_of) != 1:
            raise InputError(f"give exactly one of the keys {', '.join(cls.exactly_one_of)}")
        return given

    def given(self) -> dict[str, Any]:
        """The keys that the file has, with their values."""
        return {name: getattr(self, name) for name in self.model_fields_set}


P = TypeVar("P", bound=BaseModel)


def validated(model: type[P], document: Any, reading: Reading = Reading.EXACT) -> P:
    """`document` checked against `model`, with its numbers read exactly under `reading`."""
    try:
        return model.model_validate(document, context=reading)
    except ValidationError as error:
        raise _input_error(error.errors(include_url=False)[0]) from None


def reading_of(document: Any) -> Reading:
    """What the document's `numbers` key says."""
    name = document.get("numbers", "exact") if isinstance(document, dict) else "exact"
    if name not in tuple(Reading):
        raise InputError('numbers: give "exact", "binary64" or "binary32"')
    return Reading(name)


def read_by(read: Callable[[Any, Reading], Any], json_schema: dict[str, Any]) -> GetPydanticSchema:
    """An annotation for a value that `read` takes whole, so that pydantic walks no large array."""

    def core(_source: Any, _handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(
            lambda value, info: read(value, Reading(info.context or Reading.EXACT))
        )

    return GetPydanticSchema(core, WithJsonSchema(json_schema).__get_pydantic_json_schema__)


def _one_of(forms: Mapping[str, Any], choose: Callable[[Any], Any], advice: str) -> Any:
    """A union whose form `choose` names, so that an error speaks of that form alone."""

    def tag(value: Any) -> str | None:
        name = choose(value)
        return f"<{name}>" if isinstance(name, str) else None

    members = tuple(Annotated[form, Tag(f"<{name}>")] for name, form in forms.items())
    discriminator = Discriminator(tag, custom_error_type="form", custom_error_message=advice)
    return Annotated[Union[members], discriminator]  # noqa: UP007


def by_type() -> GetPydanticSchema:
    """An annotation for a union of objects that are told apart by their `type`, in any letter case."""

    def named(value: Any) -> Any:
        return value.get("type") if isinstance(value, dict) else None

    def in_lower_case(value: Any) -> Any:
        return {**value, "type": name.strip().lower()} if isinstance(name := named(value), str) else value

    def core(union: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        forms = {
            name: form for form in get_args(union) for name in get_args(form.model_fields["type"].annotation)
        }
        chosen = _one_of(forms, named, f"give an object whose type is one of {', '.join(forms)}")
        return handler.generate_schema(Annotated[chosen, BeforeValidator(in_lower_case)])

    return GetPydanticSchema(core)


def by_key(advice: str) -> GetPydanticSchema:
    """An annotation for a union of a plain value, and then objects that are told apart by their first key."""

    def core(union: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        plain, *objects = get_args(union)
        forms = {next(iter(form.model_fields)): form for form in objects}

        def choose(value: Any) -> str | None:
            return next((key for key in forms if key in value), None) if isinstance(value, dict) else "plain"

        return handler.generate_schema(_one_of({"plain": plain, **forms}, choose, advice))

    return GetPydanticSchema(core)


def list_of(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _input_error(error: ErrorDetails) -> InputError:
    keys = [key for key in error["loc"] if not str(key).startswith("<")]
    cause = error.get("ctx", {}).get("error")
    given = error["input"]
    if error["type"] == "missing":
        message = f"the key {keys.pop()!r} is missing"
    elif len(keys) > 4 * limits.KERNEL_DEPTH:
        return LimitError(f"{keys[0]}: the nesting is past the limit of {limits.KERNEL_DEPTH}")
    elif error["type"] == "form" and isinstance(given, dict):
        named = given.get("type")
        found = f"the type {shorten(named)}" if isinstance(named, str) else f"the keys {shorten([*given])}"
        message = f"{error['msg']}; this has {found}"
    else:
        message = str(cause or _CAUSES.get(error["type"], error["msg"].replace("Input should", "it must")))
    return (LimitError if isinstance(cause, LimitError) else InputError)(at_key(keys, message))


def _vector(values: Any, reading: Reading) -> ExactArray:
    array = read_array(values, reading)
    if len(array.shape) > 1:
        raise InputError("give a number or a flat list of numbers")
    return array


def _list(values: Any, reading: Reading) -> ExactArray:
    if not isinstance(values, list):
        raise InputError("give a list of numbers")
    return _vector(values, reading)


def _number_or_gaps(values: Any, reading: Reading) -> Number | list[Number | None] | None:
    if not isinstance(values, list):
        return None if values is None else read_number(values, reading)
    numbers, gaps = read_observations(values, reading)
    return [None if position in gaps else number for position, number in enumerate(numbers.values())]


_ONE_OR_MORE = {"anyOf": [NUMBER_SCHEMA, list_of(NUMBER_SCHEMA)]}
_NULLABLE = {"type": ["number", "string", "null"]}

Real = Annotated[Number, read_by(read_number, NUMBER_SCHEMA)]
Unrounded = Annotated[Number, read_by(lambda value, _: read_number(value, Reading.EXACT), NUMBER_SCHEMA)]
Whole = Annotated[int, read_by(lambda value, _: read_whole_number(value), {"type": ["integer", "string"]})]
RealList = Annotated[ExactArray, read_by(_list, list_of(NUMBER_SCHEMA))]
RealOrList = Annotated[ExactArray, read_by(_vector, _ONE_OR_MORE)]
# These may be left out, but null would hide a missing value behind the default.
DefaultedReal = Annotated[Number | None, read_by(read_number, NUMBER_SCHEMA)]
DefaultedRealOrList = Annotated[ExactArray | None, read_by(_vector, _ONE_OR_MORE)]
RealRows = Annotated[ExactArray, read_by(read_array, list_of(list_of(NUMBER_SCHEMA)))]
GappedList = Annotated[tuple[ExactArray, frozenset[int]], read_by(read_observations, list_of(_NULLABLE))]
RealOrGappedList = Annotated[
    Number | list[Number | None] | None, read_by(_number_or_gaps, {"anyOf": [_NULLABLE, list_of(_NULLABLE)]})
]
