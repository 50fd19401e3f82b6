"""The file of held-out predictions."""

from collections.abc import Iterable
from pathlib import Path

from cdlearn.datasets.dataset import Dataset
from cdlearn.errors import InputError
from cdlearn.io.writing import TableFile
from cdlearn.model.prediction import refuse_repeated_headings
from cdlearn.model.validation import Validation
from cdlearn.selection.folds import USUAL_FOLDS, Grouping

_WHAT = "held-out predictions"


class OutOfFoldFile:
    """Where they are to be written. Make it before the fit, so a bad name is refused at once."""

    def __init__(self, out: Path, inputs: Iterable[str | Path | None], force: bool) -> None:
        self._file = TableFile(out, inputs, _WHAT, force)

    @staticmethod
    def folds_for(data: Dataset, folds: int | None) -> int:
        """Return the number of folds. Unless it is given, every item is held out, however slow."""
        if folds is not None:
            return folds
        return min(USUAL_FOLDS, int(Grouping.of(data).units(len(data.X)).max()) + 1)

    def write(self, validation: Validation | None) -> None:
        """Write a validation's predictions."""
        if validation is None:
            raise InputError(f"There are too few rows to hold any out, so there are no {_WHAT}.")
        table = validation.predictions
        refuse_repeated_headings(table, f"the {_WHAT}")
        self._file.write(table)
