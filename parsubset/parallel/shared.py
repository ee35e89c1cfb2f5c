"""The handle through which tasks read a value that they all need."""

from typing import Generic, TypeVar

Value = TypeVar("Value")


class Shared(Generic[Value]):
    """What `Workers.share` returns. This kind holds its value, and is pickled with it."""

    def __init__(self, value: Value) -> None:
        self._value = value

    @property
    def value(self) -> Value:
        """The object. Tasks that run side by side get the same one, so none may change it."""
        return self._value
