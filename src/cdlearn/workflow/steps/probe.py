"""The command of the rule `probe`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cdlearn._utils.files import write_text
from cdlearn.workflow.probe import difference


def run(
    method: Annotated[str, Argument(help="The id of a method of the published benchmark.")],
    out: Annotated[Path, Option()],
) -> list[Path]:
    """Write how the method now behaves differently. The file is empty if it does not."""
    found = difference(method)
    print(found or "It behaves as it was published.")
    return [write_text(out, found)]
