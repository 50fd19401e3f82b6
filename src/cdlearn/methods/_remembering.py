"""The trials of a search ask the same costly questions of the same rows. Answer each once."""

from collections import deque
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from cdlearn._types import Array

Answer = TypeVar("Answer")
_MOST_BYTES = 20e6  # larger arrays are not worth their memory


def remembering(function: Callable[..., Answer]) -> Callable[..., Answer]:
    """Keep the answer for the last array and further arguments. Callers must not change what they get."""
    kept: deque[tuple[Array, tuple[Any, ...], Answer]] = deque(maxlen=1)

    @wraps(function)
    def remembered(array: Array, *arguments: Any) -> Answer:
        for earlier, earlier_arguments, answer in list(kept):
            if arguments == earlier_arguments and np.array_equal(array, earlier):
                return answer
        answer = function(array, *arguments)
        if array.nbytes <= _MOST_BYTES:
            kept.append((array.copy(), arguments, answer))
        return answer

    return remembered
