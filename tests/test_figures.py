from itertools import pairwise

from matplotlib.backends.backend_agg import FigureCanvasAgg

from cdlearn.reporting.figure import panels, styled, title_panel


def test_long_panel_titles_do_not_overlap():
    with styled():
        canvas, grid = panels(1, 3, 2.7, 3)
        for axes in grid.flat:
            title_panel(axes, "CDL-LD (softmax targets) on Yeast alpha, authors' split", "Spearman -0.03")
        FigureCanvasAgg(canvas).draw()
    boxes = [axes.title.get_window_extent() for axes in grid.flat]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
