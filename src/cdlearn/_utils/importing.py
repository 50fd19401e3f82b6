"""Import what a user names."""

import sys
from pathlib import Path
from typing import Any

from cdlearn.errors import InputError


def locate(target: str) -> Any:
    """The class or function that a `_target_` names. It may lie in the working folder."""
    from hydra.utils import get_object  # most saved models load without it

    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # last, so that a file of the user's cannot shadow a library
    try:
        return get_object(target)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot import {target}: {error.__cause__ or error}") from error
