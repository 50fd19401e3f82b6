"""Find the user's own code in a failure, and keep its debugging aids from hanging a run."""

import os
import sys
import traceback
from pathlib import Path
from typing import NamedTuple

from cdlearn.benchmark.code_digest import source_file


class UserFailure(NamedTuple):
    """The last line of the user's that ran before a failure."""

    error: BaseException  # the one that passed through that line. It may be the cause of another
    place: str


def user_failure(error: BaseException) -> UserFailure | None:
    """Return where the user's code failed, or None if no line of theirs is in the traceback."""
    if error.__cause__ and (earlier := user_failure(error.__cause__)):
        return earlier
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        module = frame.f_globals.get("__name__") or ""
        if module.partition(".")[0] not in ("cdlearn", "__main__") and source_file(module):
            place = f"{_shown(frame.f_code.co_filename)}:{line}, in {frame.f_code.co_name}"
            return UserFailure(error, place)
    return None


def detach_from_the_terminal() -> None:
    """Make `breakpoint()` a remark in the log, and let all reading from the terminal end at once.

    A job has no terminal, so either would wait for ever.
    """
    sys.breakpointhook = _pass_over_breakpoint
    sys.stdin = Path(os.devnull).open()  # noqa: SIM115  it stays open for the job's lifetime


def _pass_over_breakpoint(*arguments: object, **keywords: object) -> None:
    caller = traceback.extract_stack(limit=2)[0]
    print(
        f"Passed over the breakpoint() at {_shown(caller.filename)}:{caller.lineno}. To stop "
        "there, use `cdlearn try METHOD DATASET`.",
        file=sys.stderr,
    )


def _shown(file: str) -> Path:
    path = Path(file)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
