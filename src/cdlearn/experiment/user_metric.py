"""A metric that a user defines in conf/metric."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hydra.utils import instantiate

from cdlearn._utils.importing import locate
from cdlearn._utils.types import Array
from cdlearn.errors import InputError
from cdlearn.selection.specification import Settings


@dataclass(frozen=True)
class UserMetric:
    """The function that conf/metric/ID.yaml names. It is imported when it is first called."""

    id: str
    settings: Settings

    @cached_property
    def _function(self) -> Callable[[Array, Array], Any]:
        locate(self.settings["_target_"])
        return instantiate(self.settings, _partial_=True, _convert_="all")

    def __call__(self, truth: Array, prediction: Array) -> float:
        """Score a prediction, and refuse anything but one finite number."""
        try:
            value = float(self._function(truth.copy(), prediction.copy()))
        except Exception as error:
            cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            raise InputError(
                f"The metric '{self.id}' must turn (truth, prediction) into one number. {cause}"
            ) from error
        if not math.isfinite(value):
            raise InputError(f"The metric '{self.id}' gave {value}, which cannot be ranked.")
        return value
