"""A figure with its caption, and the style that all share."""

import logging
import math
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import fontManager
from matplotlib.ticker import LogLocator, NullFormatter

from cdlearn._utils.files import atomic

_WIDE_FONTS = re.compile(
    "Noto Sans (CJK|SC|JP|KR)|Source Han Sans|WenQuanYi|Droid Sans Fallback|Microsoft "
    "YaHei|Malgun Gothic|Arial Unicode"
)
_COLUMN_INCHES = 3.1  # with the margin that saving adds, a column of 3.25 in
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": 150,
    "text.parse_math": False,  # a $ in a name is a dollar sign
}


@dataclass
class Figure:
    """A Matplotlib figure with its title and caption."""

    title: str
    caption: str
    canvas: Canvas

    def save(self, paths: list[Path], footnote: str) -> None:
        """Write it to each path, in the format of its suffix, with any footnote under it."""
        if footnote:
            self.canvas.text(0, -0.01, textwrap.fill(footnote, 110), fontsize=7, va="top")
        # Lay it out once, for all formats: that is the slow part.
        FigureCanvasAgg(self.canvas)
        if engine := self.canvas.get_layout_engine():
            engine.execute(self.canvas)
            self.canvas.set_layout_engine(None)
        box = self.canvas.get_tightbbox().padded(0.08)
        for path in paths:
            undated = {"CreationDate": None} if path.suffix == ".pdf" else {}
            with atomic(path) as scratch:
                self.canvas.savefig(scratch, bbox_inches=box, metadata=undated)


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this."""
    font_log = logging.getLogger("matplotlib.font_manager")
    font_log.addFilter(_is_not_about_weight)
    try:
        with (
            mpl.rc_context(_STYLE | {"font.family": _fonts()}),
            warnings.catch_warnings(record=True) as caught,
        ):
            yield
    finally:
        font_log.removeFilter(_is_not_about_weight)
    for warning in caught:
        if "missing from" in str(warning.message):
            _warn_of_boxes()
        else:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )


def _is_not_about_weight(record: logging.LogRecord) -> bool:
    """A fallback font may have no bold, and may never be used."""
    return "font weight" not in record.getMessage()


@cache
def _fonts() -> list[str]:
    """Matplotlib's own has no Chinese, Japanese or Korean.

    A later font supplies what the earlier ones lack.
    """
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *sorted(filter(_WIDE_FONTS.match, installed))[:3]]


@cache
def _warn_of_boxes() -> None:
    warnings.warn(
        "No installed font has all the characters in your names, so figures show boxes for some. "
        f"Install one, such as Noto Sans CJK, and delete the font list in {mpl.get_cachedir()}.",
        stacklevel=1,
    )


def panels(
    rows: int, columns: int, width: float, height: float, **options: Any
) -> tuple[Canvas, Any]:
    """A canvas and its two-dimensional array of axes. The sizes are inches for each panel."""
    canvas = Canvas(figsize=(columns * width, rows * height), layout="constrained")
    return canvas, canvas.subplots(rows, columns, squeeze=False, **options)


def column_panels(count: int, height: float, extra_height: float = 0) -> tuple[Canvas, list[Any]]:
    """Return a canvas that is as wide as a paper's column, and `count` panels in rows of two.

    `height` is that of a panel that has half the width, in inches.
    """
    columns = min(count, 2)
    rows = math.ceil(count / columns)
    inches = rows * height * (1.35 if count == 1 else 1) + extra_height
    canvas = Canvas(figsize=(_COLUMN_INCHES, inches), layout="constrained")
    all_axes = [canvas.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axes in all_axes:
        axes.tick_params(labelsize=7, length=2, pad=2)
    return canvas, all_axes


def title_panel(axes: Any, *lines: str) -> None:
    """Wrap the title, or a long name would run into the next panel's."""
    inches = axes.figure.get_figwidth() / axes.get_gridspec().ncols
    axes.set_title("\n".join(textwrap.fill(line, int(13 * inches)) for line in lines), fontsize=9)


def plain_log_ticks(axis: Any) -> None:
    """Label a logarithmic axis as 0.01.

    A power of ten would need the mathematical text that the style turns off.
    """
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 3)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
