"""Read the notes of a stored data set or model."""

from collections.abc import Iterable, Mapping
from typing import Any

from cdlearn.notes import Note


def stored_notes(stored: Iterable[Mapping[str, Any] | str]) -> list[Note]:
    """Return the notes. Before format 4 each was a sentence, with its level as a prefix."""
    notes = []
    for said in stored:
        if isinstance(said, str):
            text = said.removeprefix("Warning: ")
            notes.append(Note("other", text, "note" if text == said else "warning"))
        else:
            notes.append(Note(**said))
    return notes
