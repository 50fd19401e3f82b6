"""The `cdlearn` command.

Each verb imports what it needs when it is called, so that `--help` is instant.
"""

import sys
import warnings
from typing import Any

import typer

from cdlearn._utils.spelling import called_from
from cdlearn.cli import data, experiments, scores
from cdlearn.cli.arguments import Command
from cdlearn.errors import InputError

app = typer.Typer(
    help="Predict ratings, and compare methods of label distribution learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_VERBS: list[Any] = [data.inspect, data.fit, data.predict, data.analyse, data.suggest, data.recover]
_VERBS += [
    experiments.run,
    experiments.try_,
    experiments.list_,
    experiments.archive,
    experiments.tables,
    scores.compare,
    experiments.export,
    experiments.track,
    experiments.ui,
]
for verb in _VERBS:
    app.command(verb.__name__.removesuffix("_"), cls=Command)(verb)


def main() -> None:
    """Run the command, and turn bad input into one message and a non-zero exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # Names may not fit the terminal's encoding.
            stream.reconfigure(errors="backslashreplace")
    warnings.showwarning = _show_warning
    try:
        with called_from("command line"):
            app(prog_name="cdlearn")
    except (InputError, OSError, FloatingPointError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("cdlearn"):
            raise
        sys.exit(
            f"Error: this needs the library {error.name}, which is not installed. Install cdlearn "
            "with all its dependencies."
        )
    except MemoryError:
        sys.exit("Error: the memory ran out. Free some, or use fewer rows or columns.")


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
