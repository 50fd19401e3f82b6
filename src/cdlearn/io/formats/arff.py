"""Weka's ARFF, dense or sparse. SciPy's reader refuses sparse rows and string attributes."""

import re
from pathlib import Path

import numpy as np

from cdlearn.errors import InputError
from cdlearn.io.file_table import FileTable, Hints
from cdlearn.io.formats.decoding import find_encoding
from cdlearn.io.limits import check_cells
from cdlearn.notes import Note

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_COMMENT = re.compile(rf"({_QUOTED})|(?<!\d)%.*|%\s*[^\s,].*")
_WEIGHT = re.compile(r"(?<=.)[,\s]\s*\{\s*[\d.]+\s*\}$")
_VALUE = re.compile(rf"(?:^|\s*[,\t])\s*((?:[^,\t'\"]*(?:{_QUOTED})(?=\s*(?:[,\t]|$))|[^,\t]*))")


def read(path: Path, hints: Hints) -> FileTable:
    """Read an ARFF file."""
    notes: list[Note] = []
    text = (
        path.read_text(encoding=find_encoding(path, hints, notes))
        .lstrip("\ufeff")
        .removesuffix("\x1a")
    )
    bare = (_COMMENT.sub(r"\1", line) if "%" in line else line for line in text.split("\n"))
    lines = ((number, line.strip()) for number, line in enumerate(bare, start=1) if line.strip())
    names = []
    defaults = []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquoted(attribute[1]))
            # A sparse row leaves out zeros, and a nominal attribute's first value.
            is_nominal = attribute[2].startswith("{")
            defaults.append(
                _unquoted(_VALUE.findall(attribute[2].strip("{} "))[0]) if is_nominal else "0"
            )
    data = list(lines)
    if not names or not data:
        raise InputError(f"{path}: an ARFF file needs @attribute lines, then @data and rows.")
    check_cells(path, len(data) * len(names), len(names))
    if any(_WEIGHT.search(line) for _, line in data):
        notes.append(
            Note("weights-left-out", "The rows' weights were left out: every row counts once.")
        )
    rows = np.array(
        [_row(f"{path}, row {n}", _WEIGHT.sub("", line), defaults) for n, line in data],
        dtype=object,
    )
    return FileTable(
        path, names, list(rows.T), np.array([number for number, _ in data]), notes, "."
    )


def _row(where: str, line: str, defaults: list[str]) -> list[str]:
    if not line.startswith("{"):
        cells = _VALUE.findall(line)
        if len(cells) != len(defaults):
            raise InputError(
                f"{where}: there are {len(cells)} values but {len(defaults)} attributes."
            )
        return list(map(_unquoted, cells))
    cells = defaults.copy()
    for entry in re.findall(rf"(?:{_QUOTED}|[^,])+", line.strip("{} \t")):
        index, *value = entry.split(None, 1)
        if not (value and index.isdecimal() and int(index) < len(cells)):
            raise InputError(
                f"{where}: '{entry.strip()}' is not an attribute's number followed by a value."
            )
        cells[int(index)] = _unquoted(value[0])
    return cells


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if re.fullmatch(_QUOTED, cell):
        return re.sub(r"\\(.)", r"\1", cell[1:-1]).strip()
    return cell
