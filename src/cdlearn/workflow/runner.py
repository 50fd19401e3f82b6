"""Run one step in this process."""

import sys
import time
import traceback
from importlib import import_module

import typer

from cdlearn._utils.spelling import called_from
from cdlearn.benchmark import checksums, imports
from cdlearn.benchmark.user_code import detach_from_the_terminal, user_failure
from cdlearn.errors import InputError
from cdlearn.experiment.layout import RESULTS
from cdlearn.workflow import steps


def run(arguments: list[str]) -> int:
    """Return the exit status. After a failure, the output ends with "Error: " and the cause."""
    names = list(steps.MODULE_OF)
    if not arguments or arguments[0] not in names:
        print(
            (
                "Error: name a step, and add --help for its options. The steps are "
                f"{', '.join(names)}."
            ),
            file=sys.stderr,
        )
        return 2
    if imports.is_in_a_run():
        detach_from_the_terminal()
        imports.start_job()
    before = time.process_time()
    try:
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command()(getattr(import_module(steps.MODULE_OF[arguments[0]]), arguments[0]))
        start = time.process_time()
        command = typer.main.get_command(app)
        with called_from("yaml"):
            written = command(
                arguments[1:], f"python -m cdlearn.workflow {arguments[0]}", standalone_mode=False
            )
        if imports.is_in_a_run():
            imports.record(written, imports.of_this_job())
            checksums.record(written)
        elif isinstance(written, list):  # by hand, and not for --help
            checksums.claim(
                path for path in written if path.is_relative_to(RESULTS) and path.suffix != ".cdl"
            )
    except (Exception, SystemExit) as error:
        sys.stdout.flush()
        traceback.print_exc()
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        if failure := user_failure(error):
            cause += f" (at {failure.place})"
        print(f"Error: {cause}", file=sys.stderr)
        return 1
    used = time.process_time() - start
    loading = start - before
    sys.stdout.flush()
    print(f"Done in {used:.2f} s of CPU time, after {loading:.2f} s of imports.", file=sys.stderr)
    return 0
