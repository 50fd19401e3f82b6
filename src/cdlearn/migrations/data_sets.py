"""Bring the fields of a data set in data/processed up to the present format."""

from typing import Any

_HIDDEN_NOTE = "The last label plays the background."  # how files without `label_hidden` say it


def upgrade(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the stored fields as today's `Dataset` has them."""
    if "label_hidden" not in fields and fields["notes"][-1:] == (_HIDDEN_NOTE,):
        return fields | {"label_hidden": True, "notes": fields["notes"][:-1]}
    return fields
