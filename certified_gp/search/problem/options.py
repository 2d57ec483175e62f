"""The options that go beyond the source algorithm. Each is declared once, here.

The constructor of `Problem`, the problem file and its schema, a result's `extensions` and summary, and the
journal's fingerprint all follow from these declarations.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from certified_gp.gp.model import number_or_list
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import Reading, exact, finite, shorten, stored_text, whole_number

Value = TypeVar("Value")
Form = Literal["flag", "whole", "number", "numbers"]
OPTIONS: dict[str, "Option[Any]"] = {}


def _flag(given: Any) -> bool:
    if isinstance(given, str):
        raise InputError(f"give True or False, not the text {shorten(given)}")
    return bool(given)


_READERS: dict[Form, Callable[[Any], Any]] = {
    "flag": _flag,
    "whole": whole_number,
    "number": lambda given: finite(exact(given)),
    "numbers": number_or_list,
}


class Option(Generic[Value]):
    """`meaning` completes the sentence "With this option, ...". One that is not set is False or None."""

    def __init__(self, form: Form, meaning: str, *, changes_the_run: bool = True) -> None:
        self.form, self.meaning, self.changes_the_run = form, meaning, changes_the_run

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        OPTIONS[name] = self

    if TYPE_CHECKING:
        # A problem keeps each option's value under the option's name.
        def __get__(self, instance: object, owner: type) -> Value: ...

    def stored(self, value: Any, reading: Reading) -> Any:
        """The value as a problem file writes it."""
        if isinstance(value, ExactArray):
            return value.to_json(reading)
        return stored_text(value, reading) if isinstance(value, Fraction) else value


class ProblemOptions(Frozen):
    """Each option is an attribute, and `options` holds those that are set."""

    assume_true_model = Option[bool](
        "flag", "the data are declared to follow the model", changes_the_run=False
    )
    minimize = Option[bool]("flag", "smaller values are better")
    no_repeats = Option[bool]("flag", "no site is picked twice")
    average_replicates = Option[bool]("flag", "a table gives the mean of its rows with equal coordinates")
    refit = Option[bool]("flag", "the model is fitted again as data arrive, and the fit is not certified")
    selectable = Option[int | None]("whole", "only the candidates at the start of the list may be picked")
    added_variance = Option[ExactArray | None]("numbers", "a variance is added to every prediction")
    stop_below = Option[Fraction | None]("number", "the search stops once no score is above a threshold")

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._options: dict[str, Any] = {}
        for name in given.keys() - OPTIONS.keys():
            raise InputError(
                f"{shorten(name)} is not an argument of Problem, nor an option: {', '.join(OPTIONS)}"
            )
        for name, option in OPTIONS.items():
            with located(name):
                if given.get(name) is not None and (value := _READERS[option.form](given[name])) is not False:
                    self._options[name] = value
            setattr(self, name, self._options.get(name, False if option.form == "flag" else None))

    @property
    def options(self) -> Mapping[str, Any]:
        return dict(self._options)
