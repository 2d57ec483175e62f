"""The errors that misuse raises. A problem that breaks a rule of the algorithm gets a status instead."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that cannot be read as what it should be."""


class LimitError(InputError):
    """Input past one of the limits in `certified_gp.numbers.exact.limits`."""


class UndecidedError(ArithmeticError):
    """An answer was demanded that was neither proved nor refuted."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of the message of any input error raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
