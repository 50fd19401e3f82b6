"""A table, and how it is written as CSV, Markdown and plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cdlearn._utils import escaping
from cdlearn.io.outputs import spreadsheet_csv

MARKS = {"win": "•", "loss": "◦"}  # the control's, after another method's score


class Best(str):
    """A cell that is set in bold."""


@dataclass
class Table:
    """A table with its title and caption.

    `data` is the tidy form for programs. `header` and `rows` are the form for readers.
    """

    title: str
    caption: str
    data: pd.DataFrame
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_text_columns: int = 1  # these are set left, and the rest right
    n_summary_rows: int = 0  # at the end, under a rule

    @classmethod
    def of(
        cls,
        title: str,
        caption: str,
        data: pd.DataFrame,
        titles: dict[str, str] | None = None,
        digits: int = 4,
    ) -> "Table":
        """Show `data` as it is, with ids replaced by their titles."""

        def show(value: Any) -> str:
            if isinstance(value, bool):
                return "yes" if value else "no"
            if isinstance(value, float):
                return number(value, digits)
            return (titles or {}).get(value, str(value))

        header = [
            column[:1].upper() + column[1:].replace("_", " ") for column in data.columns.astype(str)
        ]
        header = [{"Dataset": "Data set", "Kl": "KL", "P": "p"}.get(name, name) for name in header]
        rows = [list(map(show, row)) for row in data.astype(object).itertuples(index=False)]
        numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in data.dtypes]
        return cls(title, caption, data, header, rows, [*numeric, True].index(True))

    def blocks(self) -> list[list[list[str]]]:
        """Runs of rows that share their first cell, which is then shown once."""
        if last := self.n_summary_rows:
            return [[list(row) for row in part] for part in (self.rows[:-last], self.rows[-last:])]
        blocks: list[list[list[str]]] = []
        for row in self.rows:
            if blocks and blocks[-1][0][0] == row[0]:
                blocks[-1].append(["", *row[1:]])
            else:
                blocks.append([list(row)])
        if len(blocks) < len(self.rows):
            return blocks
        return [[list(row) for row in self.rows]]

    def csv(self) -> str:
        """Return the tidy data as CSV."""
        return spreadsheet_csv(self.data)

    def markdown(self) -> str:
        """Return the table with its title and caption as Markdown."""
        rule = [
            ":--" if place < self.n_text_columns else "--:" for place in range(len(self.header))
        ]
        rows = [_markdown_cells(row) for block in self.blocks() for row in block]
        lines = [f"| {' | '.join(row)} |" for row in (_markdown_cells(self.header), rule, *rows)]
        return "\n".join(
            [
                f"### {escaping.markdown(self.title)}",
                "",
                *lines,
                "",
                escaping.markdown(self.caption),
                "",
            ]
        )

    def text(self) -> str:
        """Return the table with its title as aligned text, for a terminal."""
        rows = [list(map(escaping.one_line, row)) for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.ljust(width) if place < self.n_text_columns else cell.rjust(width)
                for place, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        ]
        return "\n".join([self.title, *lines, ""])


def number(value: float, digits: int = 4) -> str:
    """Format a number, with an exponent if it would otherwise show as 0, and a dash if it is
    missing.
    """
    if pd.isna(value):
        return "–"
    if 1e-12 < abs(value) < 0.5 * 10**-digits:
        return f"{value:.1e}"
    return f"{value:z.{digits}f}"


def p_value(value: float) -> str:
    """Format a p-value, with an exponent below 0.001."""
    return f"{value:.3f}" if value >= 0.001 else f"{value:.1e}"


def _markdown_cells(row: Sequence[str]) -> list[str]:
    return [
        f"**{escaping.markdown(cell)}**" if isinstance(cell, Best) else escaping.markdown(cell)
        for cell in row
    ]
