"""A table, and how it is written as CSV, Markdown, plain text and LaTeX."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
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
        shown = data.astype(object)
        for column in data.select_dtypes("float"):
            if "p" in str(column).split("_"):
                shown[column] = data[column].map(p_value, na_action="ignore")
        rows = [list(map(show, row)) for row in shown.itertuples(index=False)]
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
    """Format a number, with an exponent if it would show as 0, and a dash if it is missing."""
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


# Set a table in LaTeX so that it fits a paper: never below 7 points, and split rather than shrunk.
#
# Widths are estimated for Computer Modern, which is wider than the Times that most conferences use.

# In points. The page is ICML's: 6.75 in of text, in two columns of 3.25 in.
_TEXT_WIDTH = 487.0
_COLUMN_WIDTH = 234.0
_WIDEST_UNWRAPPED = 130.0
_MOST_BODY_HEIGHT = 490.0
_WIDTHS_AT_7_POINTS = {
    **dict.fromkeys("0123456789_", 3.99),
    **dict.fromkeys("abdghknopquvxy", 4.35),
    **dict.fromkeys("cerstz()", 3.15),
    **dict.fromkeys(" -fjI", 2.75),
    **dict.fromkeys(".,:;'il[]", 2.27),
    **dict.fromkeys("mwMW%", 7.0),
    "±": 6.25,
    **dict.fromkeys(MARKS.values(), 5.4),
}
_OTHER_WIDTH = 5.9
_EXPONENT = re.compile(r"(\d\.\d)e-0*(\d+)")


@dataclass(frozen=True)
class _Type:
    size: int
    padding: int  # on each side of a column


_ROOMY = _Type(8, 4)
_SMALL = _Type(7, 4)
_TIGHT = _Type(7, 2)


@cache
def _width(text: str) -> float:
    shown = (
        character if escaping.has_glyph(character) else "[U+0000]"
        for character in escaping.one_line(text)
    )
    return sum(_WIDTHS_AT_7_POINTS.get(character, _OTHER_WIDTH) for character in "".join(shown))


def latex(table: Table, label: str, marked: Mapping[str, str], bare: bool = False) -> str:
    """Return the table as LaTeX.

    `marked` has the LaTeX of titles that were given as LaTeX. With `bare`, only the tabular is
    written.
    """
    setter = _Setter(table, marked)
    everything = list(range(len(table.header)))
    if bare:
        comments = [
            r"% Needs \usepackage{booktabs}",
            f"% {escaping.latex(f'{table.title}. {table.caption}')}",
        ]
        return "\n".join([*comments, *setter.tabular(everything, table.blocks(), _ROOMY), ""])
    lead, _, notes = table.caption.partition(". ")
    environment = "table" if setter.span(everything, _ROOMY) <= _COLUMN_WIDTH else "table*"
    panels = setter.panels()
    fitting = (
        style
        for style in (_ROOMY, _SMALL)
        if all(setter.span(panel, style) <= _TEXT_WIDTH for panel in panels)
    )
    style = next(fitting, _TIGHT)
    parts = [
        (columns, page)
        for columns in panels
        for page in setter.pages(_MOST_BODY_HEIGHT / (style.size + 2))
    ]
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for number, (columns, page) in enumerate(parts):
        caption = (
            f"{table.title} (continued)." if number else f"{table.title}. {lead.removesuffix('.')}."
        )
        lines += [
            rf"\begin{{{environment}}}[tp]\centering"
            + (r"\addtocounter{table}{-1}" if number else ""),
            rf"\caption{{{escaping.latex(caption)}}}"
            + ("" if number else rf"\label{{tab:{label}}}"),
            rf"\smallskip\fontsize{{{style.size}}}{{{style.size + 2}}}\selectfont",
            rf"\setlength{{\tabcolsep}}{{{style.padding}pt}}"
            rf"\renewcommand{{\bfdefault}}{{b}}% a bold that is no wider",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{"
            "% only acts on a narrower page",
            *setter.tabular(columns, page, style),
            r"}\par",
            *([rf"\smallskip\parbox{{\linewidth}}{{{escaping.latex(notes)}}}"] if notes else []),
            rf"\end{{{environment}}}",
        ]
    return "\n".join([*lines, ""])


Blocks = list[list[list[str]]]


class _Setter:
    """Knows each column's width at 7 points, and which columns wrap."""

    def __init__(self, table: Table, marked: Mapping[str, str]) -> None:
        self.table = table
        self.marked = marked
        self.keys = list(range(table.n_text_columns))
        self.widths = []
        for place, heading in enumerate(table.header):
            words = [heading] if self._is_marked(heading) else heading.split()
            self.widths.append(max(map(_width, ["0", *words, *(row[place] for row in table.rows)])))
        self.wrapped = [place for place in self.keys if self.widths[place] > _WIDEST_UNWRAPPED]
        if self.wrapped:
            fixed = [place for place in range(len(self.widths)) if place not in self.wrapped]
            room = (
                _TEXT_WIDTH - self.span(fixed, _SMALL) - 2 * _SMALL.padding * len(self.wrapped) - 5
            )
            for place in self.wrapped:
                self.widths[place] = min(
                    self.widths[place] + 5, max(room / len(self.wrapped), _WIDEST_UNWRAPPED / 1.5)
                )

    def span(self, columns: Sequence[int], style: _Type) -> float:
        return sum(self.widths[place] for place in columns) * style.size / 7 + 2 * style.padding * (
            len(columns) - 1
        )

    def panels(self) -> list[list[int]]:
        """Split the columns into as few runs as fit the page, of about equal length.

        Each repeats the text columns.
        """
        values = list(range(len(self.keys), len(self.widths)))
        panels = [self.keys]
        for count in range(1, len(values) + 1):
            size = math.ceil(len(values) / count)
            panels = [
                self.keys + values[start : start + size] for start in range(0, len(values), size)
            ]
            if all(self.span(panel, _TIGHT) <= _TEXT_WIDTH for panel in panels):
                break
        return panels

    def pages(self, most_lines: float) -> list[Blocks]:
        """A block of rows is kept on one page if it can be."""
        pages: list[Blocks] = [[]]
        used = 0.0
        for block in self.table.blocks():
            heights = [self._lines(row) for row in block]
            starts_a_page = used > 0 and used + sum(heights) > most_lines
            for number, (row, height) in enumerate(zip(block, heights, strict=True)):
                if (number == 0 and starts_a_page) or (used > 0 and used + height > most_lines):
                    pages.append([])
                    used = 0
                    row = [row[0] or block[0][0], *row[1:]]
                if number == 0 or not pages[-1]:
                    pages[-1].append([])
                    used += 0.5  # the rule above it
                pages[-1][-1].append(row)
                used += height
        return pages

    def _lines(self, row: Sequence[str]) -> int:
        return max(
            [1, *(math.ceil(_width(row[place]) / self.widths[place]) for place in self.wrapped)]
        )

    def tabular(self, columns: Sequence[int], blocks: Blocks, style: _Type) -> list[str]:
        kinds = "".join(self._kind(place, style) for place in columns)
        # \raggedright redefines the usual one.
        end = r" \tabularnewline" if columns[-1] in self.wrapped else r" \\"
        lines = [
            rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}",
            r"\toprule",
            " & ".join(map(self._heading, columns)) + end,
        ]
        for block in blocks:
            lines.append(r"\midrule")
            for row in block:
                cells = [
                    (r"\raggedright " if place in self.wrapped else "")
                    + self._body_cell(row, place)
                    + self._pad(row, place)
                    for place in columns
                ]
                lines.append(" & ".join(cells) + end)
        return [*lines, r"\bottomrule", r"\end{tabular}%"]

    def _body_cell(self, row: Sequence[str], place: int) -> str:
        """Set a cell, with a power of ten for the exponent of a number."""
        text = self._cell(row[place])
        return text if place in self.keys else _EXPONENT.sub(r"\1$\\times$10$^{-\2}$", text)

    def _pad(self, row: Sequence[str], place: int) -> str:
        """Keeps the digits of a column in line where only some of its cells are marked."""
        marks = tuple(MARKS.values())
        is_needed = place not in self.keys and any(
            other[place].endswith(marks) for other in self.table.rows
        )
        if is_needed and not row[place].endswith(marks):
            return r"\phantom{$\,\circ$}"
        return ""

    def _kind(self, place: int, style: _Type) -> str:
        if place in self.wrapped:
            return f"p{{{self.widths[place] * style.size / 7:.0f}pt}}"
        return "l" if place in self.keys else "r"

    def _heading(self, place: int) -> str:
        """Set a heading on as many lines as keep it within its column."""
        heading = self.table.header[place]
        if (
            self._is_marked(heading)
            or place in self.wrapped
            or _width(heading) <= self.widths[place]
        ):
            return self._cell(heading)
        lines: list[str] = []
        for word in heading.split():
            if lines and _width(f"{lines[-1]} {word}") <= self.widths[place]:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        side = "l" if place in self.keys else "r"
        stacked = r"\\".join(map(escaping.latex, lines))
        return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"

    def _is_marked(self, cell: str) -> bool:
        return cell.rstrip(" ↑↓") in self.marked

    def _cell(self, cell: str) -> str:
        title = cell.rstrip(" ↑↓")
        if title in self.marked:
            return " ".join([self.marked[title], escaping.latex(cell.removeprefix(title))]).strip()
        if isinstance(cell, Best):
            return rf"\textbf{{{escaping.latex(cell)}}}"
        return escaping.latex(cell)
