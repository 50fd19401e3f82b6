from itertools import pairwise

import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from cdlearn.comparison.design import Titles
from cdlearn.comparison.diagrams import critical_difference_diagram
from cdlearn.comparison.ranks import PostHoc
from cdlearn.render import figure
from cdlearn.render.figure import panels, styled, title_panel


def test_long_panel_titles_do_not_overlap():
    with styled():
        canvas, grid = panels(1, 3, 2.7, 3)
        for axes in grid.flat:
            title_panel(axes, "CDL-LD (softmax targets) on Yeast alpha, authors' split", "Spearman -0.03")
        FigureCanvasAgg(canvas).draw()
    boxes = [axes.title.get_window_extent() for axes in grid.flat]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_missing_characters_get_one_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(figure, "_fonts", lambda: ["DejaVu Sans"])
    figure._warn_of_boxes.cache_clear()
    with pytest.warns(UserWarning, match="boxes") as caught:
        for name in ("快乐", "悲伤"):
            with styled():
                canvas, grid = panels(1, 1, 2, 2)
                title_panel(grid[0, 0], name)
                figure.Figure("", "", canvas).save([tmp_path / "figure.png"], "")
    assert len(caught) == 1


def test_a_diagram_says_what_its_bars_cannot_show():
    pairs = pd.DataFrame({"first": list("AAB"), "second": list("BCC"), "differs": [False, False, True]})
    result = PostHoc("wilcoxon_holm", 0.05, 10, pd.Series({"A": 1.6, "B": 1.7, "C": 2.7}), pairs)
    assert critical_difference_diagram("", result, Titles()).caption.endswith("do not differ either: A and C.")
