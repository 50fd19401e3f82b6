"""What a method's YAML says of its search: lists, ranges and the number of trials."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from cdlearn.errors import InputError, suggestion

_OF_A_SEARCH = ("tune", "jointly", "stop_early")
_MOST_TRIALS = 10_000


class Range(NamedTuple):
    """All values from `low` to `high`: whole ones if both are whole."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def of(cls, name: str, given: Mapping[str, Any]) -> Self:
        """Check what stands under a setting's `tune`."""
        if unknown := given.keys() - set(cls._fields):
            advice = suggestion(min(unknown), cls._fields)
            raise InputError(f"{name}: a range has no key '{min(unknown)}'. {advice}")
        low: Any = given.get("low")
        high: Any = given.get("high")
        log = given.get("log", False)
        are_numbers = all(type(end) in (int, float) and math.isfinite(end) for end in (low, high))
        if not (are_numbers and low < high and isinstance(log, bool)):
            raise InputError(
                f"{name}: a range needs the numbers `low` and a greater `high`, and may have `log: "
                f"true`; got {dict(given)}."
            )
        asked = cls(**given)
        if log and asked.low <= 0:
            raise InputError(f"{name}: with `log`, `low` must be above 0.")
        if asked.is_whole and asked.high - asked.low == 1:
            raise InputError(
                f"{name}: whole ends give whole values, and there are none between these. Write "
                f"{low}.0 for fractions, or the list [{low}, {high}]."
            )
        return asked

    @property
    def is_whole(self) -> bool:
        """Whether only whole numbers are tried."""
        return isinstance(self.low, int) and isinstance(self.high, int)

    def in_words(self) -> str:
        """Say it for a table's cell."""
        return f"{self.low:g} to {self.high:g}" + (", on a log scale" if self.log else "")


def values_of(name: str, search: Mapping[str, Any]) -> list[Any]:
    """Check one setting's search, and return its list, or the ends of its range."""
    if unknown := search.keys() - {*_OF_A_SEARCH, "by_dataset"}:
        advice = suggestion(min(unknown), _OF_A_SEARCH)
        if "trials" in unknown:
            advice = "`trials` is for the whole method, so put it beside `_target_`."
        raise InputError(f"{name}: a search has no key '{min(unknown)}'. {advice}")
    if search.get("jointly") and search.get("stop_early"):
        raise InputError(f"{name}: `stop_early` has no effect on a joint search. Keep one of them.")
    values = search["tune"]
    if isinstance(values, Mapping):
        if search.get("jointly") or search.get("stop_early"):
            raise InputError(f"{name}: `jointly` and `stop_early` have no effect on a range.")
        asked = Range.of(name, values)
        return [asked.low, asked.high] if asked.is_whole else [float(asked.low), float(asked.high)]
    if not (isinstance(values, list) and values):
        raise InputError(f"{name}: `tune` takes a list of values or a range; got {values!r}.")
    return values


def checked_trials(trials: object, title: str) -> int:
    """Return how many trials a search with a range is to have."""
    if type(trials) is not int or not 2 <= trials <= _MOST_TRIALS:
        raise InputError(
            f"{title or 'The method'} searches a range, so it needs `trials`, a whole number from "
            f"2 to {_MOST_TRIALS:,}; got {trials!r}."
        )
    return trials
