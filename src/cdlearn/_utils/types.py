"""The names of types that all parts share."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Scale = tuple[float, float]
