"""A metric that is named by its `_target_`, for scores and as the criterion of a search."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from cdlearn._utils.arrays import Array
from cdlearn._utils.importing import locate
from cdlearn.errors import InputError


@dataclass(frozen=True)
class UserMetric:
    """The function that conf/metric/ID.yaml names. It is imported when it is first called."""

    id: str
    settings: Mapping[str, Any]

    @cached_property
    def _function(self) -> Callable[[Array, Array], Any]:
        from hydra.utils import instantiate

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


class Criterion(NamedTuple):
    """The metric that a search goes by."""

    function: UserMetric
    title: str
    higher_is_better: bool
    needs_background: bool

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Self:
        """Make one from what `conf.with_tuning_metric` has put among a method's settings."""
        function = UserMetric(entry["id"], entry["function"])
        return cls(function, entry["title"], entry["higher_is_better"], entry["needs_background"])
