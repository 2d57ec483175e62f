"""Enumerations that users name by their value."""

from enum import StrEnum
from typing import Self

from certified_gp.numbers.exact.errors import InputError


class Keyword(StrEnum):
    @classmethod
    def of(cls, name: object) -> Self:
        if name not in list(cls):
            raise InputError(f"{name!r:.60} is not a {cls.__name__.lower()}; choose from {', '.join(cls)}")
        return cls(str(name))
