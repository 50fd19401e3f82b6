"""Import what a user names."""

import sys
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from cdlearn.errors import InputError


def locate(target: str) -> Any:
    """Return the class or function that a `_target_` names. It may lie in the working folder."""
    # Ours are found without Hydra, which takes longer to load than most fits.
    if target.startswith("cdlearn."):
        with suppress(AttributeError, ValueError):
            return resolve_name(target)
    from hydra.utils import get_object

    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # last, so that a file of the user's cannot shadow a library
    try:
        return get_object(target)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot import {target}: {error.__cause__ or error}") from error
