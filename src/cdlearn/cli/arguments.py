"""What several commands take, and how a flag that is given twice is treated."""

from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from cdlearn.errors import InputError
from cdlearn.io.options import Scope, definitions, topics

LIST = "A,B"  # the placeholder of every flag that takes a list of names
LISTS = (LIST, "A=1,B=2")

_FORMATS = "CSV, TSV, xlsx, JSON, SPSS, Stata, .mat, .npz, .npy, ARFF or Parquet."
File = Annotated[Path, Argument(metavar="FILE", help=_FORMATS)]
Files = Annotated[list[Path], Argument(metavar="FILE", help=f"{_FORMATS} Or one for each rater.")]
Force = Annotated[
    bool, Option("--force", help="Replace an output even if cdlearn did not write it as it is.")
]
Verb = Callable[..., None]


def reading_flags(*scopes: Scope, also: tuple[str, ...] = ()) -> Callable[[Verb], Verb]:
    """Give a command a flag for each reading option of these scopes.

    It receives them in its `**reading`.
    """

    def add_to(verb: Verb) -> Verb:
        titles = topics()
        parameters = [
            own for own in signature(verb).parameters.values() if own.kind is not own.VAR_KEYWORD
        ]
        for name, definition in (
            {name: definitions()[name] for name in also} | definitions(*scopes)
        ).items():
            flag = Option(
                f"--{name.replace('_', '-')}",
                metavar=definition.placeholder,
                help=definition.help,
                rich_help_panel=titles[name],
            )
            annotation = Annotated[definition.type.on_command_line | None, flag]  # type: ignore[name-defined]
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
        vars(verb)["__signature__"] = signature(verb).replace(parameters=parameters)
        return verb

    return add_to


class Command(TyperCommand):
    """A command whose lists add up, and which refuses two values for any other flag.

    Typer would keep the last.
    """

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List the options in their groups, which Typer does only with its markup."""
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                title = "Arguments" if parameter.param_type_name == "argument" else "Options"
                own = getattr(parameter, "rich_help_panel", None)
                groups.setdefault(own or title, []).append(record)
        for title, records in groups.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Join the repeats of each list, and then parse as usual."""
        takes_values = [
            parameter for parameter in self.params if not getattr(parameter, "is_flag", True)
        ]
        flags = {spelling: parameter for parameter in takes_values for spelling in parameter.opts}
        words: list[str] = []
        start_of: dict[str, int] = {}  # where in `words` each flag's values are
        remaining = list(args)
        while remaining and remaining[0] != "--":
            word = remaining.pop(0)
            flag, has_equals, attached = word.partition("=")
            if flag not in flags:
                words.append(word)
                continue
            is_repeatable = flags[flag].multiple
            count = len(str(flags[flag].metavar).split()) if is_repeatable else flags[flag].nargs
            if has_equals:
                remaining = [attached, *remaining]
            values = remaining[:count]
            remaining = remaining[count:]
            if is_repeatable:  # Typer has no list of tuples, so it gets the values one by one
                words += [f"{flag}={value}" for value in values or [""]]
            elif flag not in start_of or len(values) < count:
                start_of[flag] = len(words) + 1
                words += [flag, *values]
            elif flags[flag].metavar in LISTS:
                words[start_of[flag]] += f",{values[0]}"
            elif (earlier := words[start_of[flag] : start_of[flag] + count]) != values:
                raise InputError(
                    f"{flag} is given twice: as {' '.join(earlier)} and as {' '.join(values)}. "
                    "Keep one."
                )
        return super().parse_args(ctx, [*words, *remaining])
