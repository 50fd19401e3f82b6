"""The record of all that cdlearn says to a user, short of an error."""

from collections.abc import Iterable
from typing import Any, Literal, Self, SupportsInt

Level = Literal["note", "warning"]


class Note(str):
    """A sentence for the user, with what a program needs to act on it.

    It is a string, so it can be printed and searched as one. The terminal, Python and the reports
    all show the same notes.

    Parameters
    ----------
    code : str
        What kind of note it is, such as "incomplete-rows". Unlike the wording, it stays the same.
    text : str
        The sentence.
    level : {"note", "warning"}, default="note"
        A warning limits how far a result can be trusted. Python also raises it as a warning.
    rows : iterable of int, default=()
        The rows that it concerns, numbered as in their file.
    option : str or None, default=None
        The option that bears on it, spelt as a keyword.

    Examples
    --------
    >>> import cdlearn, pandas as pd
    >>> teas = pd.DataFrame({"sugar": [0, None, 9], "sweet": [1, 4, 5], "sour": [4, 2, 1]})
    >>> data = cdlearn.datasets.read(teas, labels="sweet,sour", scale=(1, 5), missing="drop")
    >>> note = data.notes[-1]
    >>> note.code, note.rows, note.line
    ('incomplete-rows', (1,), 'Note: Left out 1 row with gaps: 1.')
    """

    code: str
    level: Level
    rows: tuple[int, ...]
    option: str | None

    def __new__(
        cls,
        code: str,
        text: str,
        level: Level = "note",
        rows: Iterable[SupportsInt] = (),
        option: str | None = None,
    ) -> Self:
        """Make the string, which cannot be changed in `__init__`."""
        note = super().__new__(cls, text)
        note.code = code
        note.level = level
        note.rows = tuple(map(int, rows))
        note.option = option
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.text, self.level, self.rows, self.option)

    @property
    def text(self) -> str:
        """The sentence, as a plain string."""
        return str(self)

    @property
    def is_warning(self) -> bool:
        """Whether its level is "warning"."""
        return self.level == "warning"

    @property
    def line(self) -> str:
        """The sentence after its level, as the terminal shows it."""
        return f"{self.level.capitalize()}: {self}"

    def to_mapping(self) -> dict[str, Any]:
        """Return the record as values that JSON can hold.

        Returns
        -------
        dict
            The keywords that would make it again.
        """
        return {"text": self.text, **vars(self)}


def warning(
    code: str, text: str, rows: Iterable[SupportsInt] = (), option: str | None = None
) -> Note:
    """Return a note that limits how far a result can be trusted."""
    return Note(code, text, "warning", rows, option)


def as_note(said: Warning | str) -> Note:
    """Return the note that a Python warning carries. Any other text gets the code "other"."""
    if isinstance(said, Warning):
        carried = said.args[0] if said.args else None
        return carried if isinstance(carried, Note) else warning("other", str(said))
    return said if isinstance(said, Note) else Note("other", said)


def as_prose(findings: Iterable[Note]) -> list[str]:
    """Return findings as lines to print, in which only a warning names its level."""
    return [note.line if note.is_warning else note for note in findings]
