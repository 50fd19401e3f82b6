"""The encoding of a text file."""

from pathlib import Path

import chardet

from cdlearn._utils.spelling import option
from cdlearn.errors import InputError
from cdlearn.io.file_table import Hints
from cdlearn.notes import Note

# Those that spreadsheets save. Among all that there are, short lists of words are often misread.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "mac-roman"),
    *("gb18030", "cp932", "cp949", "big5"),
]


def find_encoding(path: Path, hints: Hints, notes: list[Note]) -> str:
    """Return the user's choice, or else chardet's."""
    if hints.options.encoding:
        return hints.options.encoding
    # Lines of plain ASCII tell nothing, and would fill the part that chardet looks at.
    with path.open("rb", buffering=2**18) as file:
        telling = b"".join(line for line in file if not line.isascii() or b"\0" in line)
    encoding = chardet.detect(telling, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if encoding is None:
        raise InputError(
            f"{path}: this is not text. Does it have the right extension? If so, give "
            f"{option('encoding')}."
        )
    if not encoding.startswith(("utf", "ascii")):
        notes.append(
            Note(
                "encoding",
                f"The file is not UTF-8 and was read as {encoding}. If names look wrong, give "
                f"{option('encoding')}.",
                option="encoding",
            )
        )
    return encoding
