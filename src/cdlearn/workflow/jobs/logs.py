"""Read from a job's log why it failed."""

import re
from pathlib import Path

_FROM_OUTSIDE = "it was stopped from outside."


def cause_of_failure(log: Path) -> str:
    """What the step said went wrong, or else how its process ended."""
    return cause_in(log.read_text(encoding="utf-8", errors="replace") if log.exists() else "")


def cause_in(text: str) -> str:
    """Return the cause of a failure, from what the job's command printed."""
    said, _, ending = text.rpartition("Stopped: ")
    errors = re.split(r"^Error: ", said, flags=re.MULTILINE)
    if len(errors) > 1 and "Traceback" in errors[-2]:
        return errors[-1].strip()
    return ending.strip() if "Stopped: " in text else _FROM_OUTSIDE


def note_outside_stop(log: Path) -> None:
    """A job that a cluster ends, as for running out of time, cannot say so itself."""
    if log.exists() and cause_of_failure(log) == _FROM_OUTSIDE:
        with log.open("a", encoding="utf-8") as stream:
            print(f"\nStopped: {_FROM_OUTSIDE}", file=stream)
