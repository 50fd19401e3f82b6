"""Scores as papers print them: with a spread, a rank or a mark of significance, or a word where a
run failed.
"""

import re
import unicodedata
from dataclasses import replace

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.errors import InputError, listing
from cdlearn.io.file_table import UNCALCULATED, FileTable, cell_text
from cdlearn.io.numbers import is_missing, is_percent
from cdlearn.notes import Note

_MARKUP = re.compile(r"\\(?:textbf|mathbf|underline|bf|emph)\b|[${}]|^[*_]+|_+$")
_ANNOTATED = re.compile(
    r"([-+−]?[\d.,]+(?:e[-+]?\d+)?\s*%?)\s*(?:±|\+/?-|\\pm|[(\[*†‡•●◦○∘↑↓^]).*", re.IGNORECASE
)
# As in 9.1*10^-4, 9.1 \times 10^{-4} or 9.1×10⁻⁴.
_POWER_OF_TEN = re.compile(
    r"(?<=\d)\s*(?:[*×x·⋅]|\\times|\\cdot)\s*10(?:\s*(?:\^|\*\*)\s*\(?([-+−]?\d+)\)?|([⁻⁺]?[⁰¹²³⁴-⁹]+))"
)
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)


def without_annotations(table: FileTable) -> FileTable:
    """Return the table with only the leading number of cells such as 91.2±1.1."""
    return replace(table, columns=[_leading_numbers(cells) for cells in table.columns])


def score_values(table: FileTable, bare: FileTable, columns: list[int], notes: list[Note]) -> Array:
    """Return the scores in these columns.

    `bare` is the table without annotations. Infinity is a real score, and a word such as OOM a
    missing one.
    """
    cells = np.column_stack([bare.columns[column].astype(object) for column in columns])
    texts = np.vectorize(cell_text, otypes=[object])(cells)
    is_infinite = np.vectorize(lambda text: bool(_INFINITY.fullmatch(text)))(texts)
    is_word = np.vectorize(_is_word)(texts) & ~is_infinite
    if failures := listing(dict.fromkeys(texts[is_word])):
        notes.append(Note("failed-scores", f"Read as missing scores: {failures}."))
    of_text = [table.columns[c] for c in columns if table.columns[c].dtype == object]
    if any(_ANNOTATED.fullmatch(_plain(cell_text(cell))) for cells in of_text for cell in cells):
        notes.append(
            Note(
                "leading-numbers",
                "Of a cell such as 91.2±1.1 or 91.2(3), the leading number is the score.",
            )
        )
    cells[is_infinite | is_word] = ""
    plain = replace(bare, names=[bare.names[column] for column in columns], columns=list(cells.T))
    values = plain.numbers(range(len(columns)))
    has_sign = np.vectorize(is_percent)(texts)
    if (
        has_sign.any()
        and (bare_cells := ~has_sign & (values > 1) & has_sign.any(axis=1, keepdims=True)).any()
    ):
        row, place = np.argwhere(bare_cells)[0]
        raise InputError(
            f"{plain.where(row, place)}: this score has no percent sign, but others in its row do."
        )
    values[is_infinite] = [
        -np.inf if text.startswith("-") else np.inf for text in texts[is_infinite]
    ]
    return values


def _is_word(text: str) -> bool:
    return text == "#DIV/0!" or not (
        is_missing(text) or text == UNCALCULATED or any(map(str.isdigit, text))
    )


def holds_no_score(table: FileTable, column: int) -> bool:
    """A method that failed on most data sets still has scores."""
    texts = list(map(cell_text, table.columns[column]))
    return table.is_text(column) and not (
        np.isfinite(table.floats(column)).any() and _few_words(texts)
    )


def _few_words(texts: list[str]) -> bool:
    return len(set(filter(_is_word, texts))) in (1, 2)


def _leading_numbers(cells: Array) -> Array:
    def bare(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        text = _plain(cell)
        return found[1].strip() if (found := _ANNOTATED.fullmatch(text)) else text

    if cells.dtype == object:
        return np.array(list(map(bare, cells)), dtype=object)
    return cells


def _plain(text: str) -> str:
    return _POWER_OF_TEN.sub(_as_exponent, _MARKUP.sub("", text).strip())


def _as_exponent(power: re.Match[str]) -> str:
    return "e" + unicodedata.normalize("NFKC", power[1] or power[2]).replace("−", "-")
