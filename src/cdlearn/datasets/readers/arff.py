"""Weka's ARFF, dense or sparse. SciPy's reader refuses sparse rows and string attributes."""

import csv
import re
from pathlib import Path

from cdlearn.datasets.readers.limits import check_cells
from cdlearn.datasets.readers.table import FileTable, Hints
from cdlearn.datasets.readers.text import decode
from cdlearn.errors import InputError

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^\s{]+))\s*(.*)""", re.IGNORECASE)


def read(path: Path, hints: Hints) -> FileTable:
    notes: list[str] = []
    numbered = enumerate(re.split(r"\r\n|\r|\n", decode(path, hints, notes)), start=1)
    lines = ((number, line.strip()) for number, line in numbered if line.strip()[:1] not in ("", "%"))
    names, defaults = [], []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append((attribute[1] or attribute[2] or attribute[3]).replace("\\'", "'"))
            # A sparse row leaves out zeros, and a nominal attribute's first value.
            defaults.append(_split(attribute[4].strip("{} "))[0] if attribute[4].startswith("{") else "0")
    data = list(lines)
    if not names or not data:
        raise InputError(f"{path}: an ARFF file needs @attribute lines, then @data and rows.")
    check_cells(path, len(data) * len(names), len(names))
    rows = [_row(f"{path}, row {number}", line, defaults) for number, line in data]
    return FileTable(path, names, list(zip(*rows, strict=True)), [number for number, _ in data], notes, ".")


def _row(where: str, line: str, defaults: list[str]) -> list[str]:
    if not line.startswith("{"):
        cells = _split(line)
        if len(cells) != len(defaults):
            raise InputError(f"{where}: there are {len(cells)} values but {len(defaults)} attributes.")
        return cells
    cells = defaults.copy()
    for entry in re.findall(r"""(?:'[^']*'|"[^"]*"|[^,])+""", line.strip("{} \t")):
        index, *value = entry.split(None, 1)
        if not (value and index.isdecimal() and int(index) < len(cells)):
            raise InputError(f"{where}: '{entry.strip()}' is not an attribute's number followed by a value.")
        cells[int(index)] = value[0].strip().strip("'\"")
    return cells


def _split(line: str) -> list[str]:
    quote = '"' if re.search(r'(^|,)\s*"', line) else "'"
    return [cell.strip() for cell in next(csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True))]
