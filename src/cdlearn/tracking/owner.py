"""Who a working folder is to MLflow.

Experiment names are global to a server, so each run says whose it is.
"""

import getpass
import json
import os
import platform
import uuid
from contextlib import suppress
from pathlib import Path

from cdlearn._utils.files import write_text
from cdlearn.experiment.layout import OWNER, Layout

LOCAL_OWNER = "local"  # in the folder's own store, which moves and is copied with it


def keep_format_1_scores(layout: Layout) -> None:
    """Their runs have no owner, and are known by these scores.

    Call this before they can be replaced.
    """
    with suppress(OSError, ValueError, KeyError):
        if json.loads(layout.experiment.read_bytes())["format_version"] == 1:
            write_text(layout.format_1_scores, layout.scores.read_text(encoding="utf-8"))


def user() -> str:
    """Return the name of whoever is logged in."""
    with suppress(KeyError, OSError):  # in a container, the user may have no name
        return getpass.getuser()
    return "unknown"


def known_owner() -> str | None:
    """A folder that has moved keeps its id.

    A copy does not, or it would replace the original's runs.
    """
    with suppress(OSError, ValueError, KeyError):
        stored = json.loads(OWNER.read_bytes())
        has_moved = stored["host"] == platform.node() and not os.path.lexists(stored["folder"])
        if has_moved or stored["folder"] == str(Path.cwd()):
            return stored["id"]
    return None


def owner() -> str:
    """Return this folder's id, and give it one if it has none."""
    name = known_owner() or uuid.uuid4().hex[:12]
    write_text(OWNER, json.dumps({"id": name, "host": platform.node(), "folder": str(Path.cwd())}))
    return name
