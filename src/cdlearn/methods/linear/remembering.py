"""The trials of a search ask the same costly questions of the same rows. Answer each once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cdlearn._utils.types import Array

Answer = TypeVar("Answer")
_MOST_BYTES = 20e6  # larger arrays are not worth their memory


class _Call(NamedTuple):
    array: Array
    arguments: tuple[Any, ...]
    answer: Any


_last_calls: ContextVar[dict[object, _Call] | None] = ContextVar("last_calls", default=None)


@contextmanager
def one_search() -> Iterator[None]:
    """Answers are kept within this block only, so that a fit which is timed does all of its own
    work.
    """
    token = _last_calls.set({})
    try:
        yield
    finally:
        _last_calls.reset(token)


def remembering(function: Callable[..., Answer]) -> Callable[..., Answer]:
    """Within a search, keep a function's answer for its last arguments.

    Callers must not change that answer.
    """

    @wraps(function)
    def remembered(array: Array, *arguments: Any) -> Answer:
        calls = _last_calls.get()
        if calls is None or array.nbytes > _MOST_BYTES:
            return function(array, *arguments)
        last = calls.get(function)
        if last is None or arguments != last.arguments or not np.array_equal(array, last.array):
            last = calls[function] = _Call(array.copy(), arguments, function(array, *arguments))
        return last.answer

    return remembered
