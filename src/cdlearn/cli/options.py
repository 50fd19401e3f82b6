"""Options that several verbs share."""

import csv
from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

File = Annotated[Path, Argument(metavar="FILE", help="CSV, TSV, xlsx, .mat, .npz, .npy, ARFF or Parquet.")]
Verb = Callable[..., None]


def names(text: str | None) -> list[str]:
    """Split at commas, except within double quotes."""
    return [name.strip() for name in next(csv.reader([text or ""], skipinitialspace=True), []) if name.strip()]


# The keywords of `datasets.read`: the type of each, its placeholder and its help.
READING: dict[str, tuple[Any, str, str]] = {
    "labels": (str, "A,B", "The label columns. FIRST:LAST names a run of them."),
    "scale": (tuple[float, float], "LOW HIGH", "The rating scale."),
    "kind": (str, "NAME", "distributions, percentages, counts, ratings, or mixed: some rows of ratings among shares."),
    "id": (str, "COLUMN", "Names each item. A,B if that takes several columns."),
    "rater": (str, "COLUMN", "Names the rater, where an item has a row for each. They are averaged."),
    "long": (tuple[str, str], "LABEL_COLUMN VALUE_COLUMN", "Where each answer has a row of its own."),
    "whole": (str, "TOTAL", "The labels are parts of this number, or column. The background is the remainder."),
    "group": (str, "COLUMN", "Rows of one group, such as a person, are held out together."),
    "background": (str, "COLUMN", "Known backgrounds, from 0 to 1; empty where unknown."),
    "features": (Path, "FILE", "A second file with the features, joined on the id."),
    "categorical": (str, "A,B", "Columns of categories to use as features."),
    "text": (str, "COLUMN", "A column of texts, which an encoder turns into features."),
    "image": (str, "COLUMN", "A column of pictures' paths, which start from the file's folder."),
    "encoder": (str, "NAME_OR_FOLDER", "A model on the Hugging Face Hub, or in a folder."),
    "accelerator": (str, "cpu|gpu|auto", "Where encoders and networks run."),
    "missing": (str, "drop|impute", "Leave out rows with gaps, or fill gaps in features."),
    "ignore": (str, "A,B", "Columns to leave out."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "header_row": (int, "N", "The row with the column names; 0 for none."),
    "decimal": (str, "MARK", "The decimal mark: . or ,"),
    "encoding": (str, "NAME", "Of a text file, such as cp1251."),
}
ENCODING = ("text", "image", "encoder", "accelerator")
LAYOUT = ("sheet", "header_row", "decimal", "encoding")


def reading_options(*keys: str) -> Callable[[Verb], Verb]:
    """Give a verb these options. It receives them in its `**reading`."""

    def add_to(verb: Verb) -> Verb:
        parameters = [own for own in signature(verb).parameters.values() if own.kind is not own.VAR_KEYWORD]
        for key in keys:
            kind, placeholder, text = READING[key]
            option = Option(f"--{key.replace('_', '-')}", metavar=placeholder, help=text, min=0)
            annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
            parameters.append(Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
        vars(verb)["__signature__"] = signature(verb).replace(parameters=parameters)
        return verb

    return add_to
