"""The encoding of a text file."""

from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from cdlearn._utils.spelling import option
from cdlearn.errors import InputError
from cdlearn.io.file_table import Hints

# In order of preference. Numbers give the library too few letters to rank them by language.
_ENCODINGS = [
    *("utf_8", "utf_32", "utf_16", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254"),
    *("gb18030", "cp932", "cp949", "big5", "mac_roman", "utf_16_le", "utf_16_be"),
]
# The library takes a table's many separators and quotes for signs of a wrong encoding.
_ANY_MESS = 100


def find_encoding(path: Path, hints: Hints, notes: list[str]) -> str:
    """The user's choice, or that candidate in which most of the expected names appear."""
    if hints.options.encoding:
        return hints.options.encoding

    def merit(match: CharsetMatch) -> tuple[int, bool, int]:
        top = match.raw[:1_000_000].decode(match.encoding, "ignore").casefold()
        n_found = sum(text.casefold() in top for text in ("\n", "\r", *hints.names[:100]))
        has_no_nulls = "\0" not in top
        preference = -min(map(_ENCODINGS.index, match.could_be_from_charset))
        return n_found, has_no_nulls, preference

    # Below the top, lines of plain ASCII tell nothing.
    with path.open("rb", buffering=2**18) as file:
        telling = b"".join(
            line for n, line in enumerate(file) if n < 100 or not line.isascii() or b"\0" in line
        )
    candidates = from_bytes(
        telling, cp_isolation=_ENCODINGS, threshold=_ANY_MESS, preemptive_behaviour=False
    )
    if not candidates:
        raise InputError(
            f"{path}: this is not text. Does it have the right extension? If so, give "
            f"{option('encoding')}."
        )
    encoding = min(max(candidates, key=merit).could_be_from_charset, key=_ENCODINGS.index)
    if not encoding.startswith("utf"):
        notes.append(
            f"The file is not UTF-8 and was read as {encoding}. If names look wrong, give "
            f"{option('encoding')}."
        )
    return encoding
