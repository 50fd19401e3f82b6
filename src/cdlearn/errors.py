"""What cdlearn raises and warns."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import SupportsInt

SWEEP_ADVICE = (
    "A setting takes one value, and Hydra's sweeps are not used here. To fit a method at several "
    'values, write "+sweep={method:cdl_ld,setting:weight_decay,values:[0.001,0.1]}". A list goes '
    "in brackets, as in [a,b], and text with a comma in quotes."
)
WINDOWS_ADVICE = (
    "Experiments need Linux or macOS. On Windows, install cdlearn inside WSL (`wsl --install`), "
    "and run this there."
)


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message names the cause."""


class MissingExtra(InputError):
    """An optional library is needed, and is not installed."""


class BackgroundWarning(UserWarning):
    """A predicted background is constant, or its level is an assumption."""


class ProjectionWarning(UserWarning):
    """A method's predictions were far from distributions, and were replaced by the nearest ones."""


class ComparisonWarning(UserWarning):
    """A table of scores is incomplete."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    shown = [str(name) for name in names]
    if len(shown) > most:
        return ", ".join(shown[:most]) + f" and {len(shown) - most} more"
    return ", ".join(shown)


def counted(count: SupportsInt, noun: str) -> str:
    """Write a count with its noun, as in "1 row" and "2 rows"."""
    return f"{int(count):,} {noun}{'' if int(count) == 1 else 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """Say what may have been meant by an unknown name."""
    known = list(known)
    close = get_close_matches(name, known, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Known: {listing(known, 30)}."


def in_a_sentence(names: Sequence[str]) -> str:
    """Join names as a sentence does: A, B and C."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
