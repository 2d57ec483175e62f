"""A base for inputs that must not change once they are made, since results and certificates refer to them."""

from typing import TYPE_CHECKING, Any


class _Sealing(type):
    if not TYPE_CHECKING:

        def __call__(cls, *arguments, **keywords):
            instance = super().__call__(*arguments, **keywords)
            vars(instance)["_sealed"] = True
            return instance


class Frozen(metaclass=_Sealing):
    """Attributes can be set in `__init__`, and not afterwards."""

    def __setattr__(self, name: str, value: Any) -> None:
        self._require_open(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._require_open(name)
        super().__delattr__(name)

    def _require_open(self, name: str) -> None:
        if "_sealed" in vars(self):
            how = f"use .replace({name}=...) to get" if hasattr(self, "replace") else "make"
            raise AttributeError(f"this {type(self).__name__} cannot be changed; {how} a new one")
