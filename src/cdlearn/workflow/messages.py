"""What a run and its jobs tell each other: packed values, and the cause of a failure."""

import base64
import json
import re
import zlib
from pathlib import Path
from typing import Any

# Plain values as one word of a command line, which needs no quoting.


def pack(value: object) -> str:
    """Turn values that JSON can hold into one word."""
    return base64.b32encode(zlib.compress(json.dumps(value).encode())).decode()


def unpack(word: str) -> Any:
    """Undo `pack`."""
    return json.loads(zlib.decompress(base64.b32decode(word)))


# Read from a job's log why it failed.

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
