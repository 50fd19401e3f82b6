"""Tables for a paper: their digits, their settings, and how they fit the page."""

import base64
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cdlearn import InputError
from cdlearn.comparison import diagrams, tables
from cdlearn.comparison.design import Design, TableStyle
from cdlearn.comparison.report import findings
from cdlearn.comparison.scores import Comparison, summarise
from cdlearn.experiment.compose import compose
from cdlearn.render.table import Table, latex


def comparison(means, spread=None, **style):
    """`means` has a row a data set and a column a method."""
    means = pd.DataFrame(means).rename(index="d{}".format, columns="m{}".format)
    offsets = [0] if spread is None else [-spread, spread]
    rows = [
        (d, m, s, "kl", value + offset) for (d, m), value in means.stack().items() for s, offset in enumerate(offsets)
    ]
    scores = pd.DataFrame(rows, columns=["dataset", "method", "seed", "metric", "value"])
    design = Design(
        datasets=list(means.index),
        ranked=list(means),
        references=[],
        higher_is_better={"kl": False},
        main_metrics=["kl"],
        control="m0",
        test="bonferroni_dunn",
        alpha=0.05,
        style=TableStyle(**style),
    )
    return Comparison(**vars(design), scores=scores, summaries=summarise(scores, design), test_fractions={})


def test_average_ranks_on_many_metrics_wrap_into_rows_that_each_name_the_methods():
    many = replace(comparison([[1, 2], [1, 3]]), main_metrics=["kl"] * 9)
    shown = [axes for axes in diagrams.average_ranks(many).canvas.axes if axes.get_visible()]
    assert [len(axes.get_yticklabels()) for axes in shown] == [2, 0, 0, 0, 0, 2, 0, 0, 0]


def test_small_scores_get_more_digits():
    table = tables.main_scores(comparison([[6e-5, 9e-5, 14e-5], [0.1, 0.12, 0.3], [0.91001, 0.91004, 0.95]]))
    assert [row[2:] for row in table.rows] == [
        ["0.000060(1)", "0.000090(2)", "0.000140(3)"],
        ["0.1000(1)", "0.1200(2)", "0.3000(3)"],
        ["0.91001(1)", "0.91004(2)", "0.95000(3)"],
    ]
    assert "print alike" not in table.caption


@pytest.mark.parametrize("options", [{"spread": 0.01}, {"digits": 2}])
def test_cells_that_print_alike_get_a_note(options):
    table = tables.main_scores(comparison([[0.91001, 0.91004]], **options))
    assert table.rows[0][2].removesuffix("(1)") == table.rows[0][3].removesuffix("(2)")
    assert "print alike" in table.caption


def test_hidden_methods_still_count_in_the_ranks():
    chosen = comparison([[1, 2, 3], [1, 3, 2]], digits=1, methods=["m2", "m1"], datasets=["d1"])
    table = tables.main_scores(chosen)
    assert (table.header[2:], table.rows) == (["m2", "m1"], [["d1", "KL ↓", "2.0(2)", "3.0(3)"]])
    assert "| **2.0(2)** | 3.0(3) |" in table.markdown()
    assert "Ranked but not shown: m0." in table.caption
    assert tables.average_ranks(chosen).rows == [["KL", "2.50(2.5)", "2.50(2.5)"]]
    with pytest.raises(InputError, match="Did you mean 'ldllc'"):
        compose(["tables.methods=[ldlc]"])


def test_only_marked_titles_are_latex():
    table = Table("T", "Lead. Note.", pd.DataFrame(), ["Metric", "a-net", "$x$"], [["F1 ↑", "1", "2"]])
    bare = latex(table, "t", {"a-net": r"$\alpha$-net", "F1": "$F_1$"}, bare=True)
    assert r"Metric & $\alpha$-net & \$x\$ \\" in bare
    assert r"$F_1$ $\uparrow$ & 1 & 2" in bare
    assert re.findall(r"\\begin\{(.*?)\}", bare) == ["tabular"]
    whole = latex(table, "t", {})
    assert whole.index(r"\begin{table}") < whole.index(r"\caption{T. Lead.}\label{tab:t}") < whole.index("Note.")


SIZES = pytest.mark.parametrize(("n_datasets", "n_methods"), [(3, 2), (32, 7), (70, 16)])


def latex_of_size(*size):
    return latex(tables.main_scores(comparison(np.random.default_rng(0).uniform(size=size), 0.01)), "results", {})


@SIZES
def test_a_table_is_split_and_never_shrunk(n_datasets, n_methods):
    text = latex_of_size(n_datasets, n_methods)
    assert text.count(r"$\pm$.0141") == n_datasets * n_methods
    assert (r"\begin{table*}" in text) == (n_methods > 2)
    assert min(map(int, re.findall(r"\\fontsize\{(\d+)", text))) >= 7


@SIZES
@pytest.mark.slow
def test_a_table_fits_the_page(pdflatex, tmp_path, n_datasets, n_methods):
    text = latex_of_size(n_datasets, n_methods)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\setlength{\textwidth}{6.75in}\setlength{\textheight}{9in}"
        r"\usepackage{booktabs,graphicx}\renewcommand{\resizebox}[3]{\mbox{#3}}"
        f"\\begin{{document}}Text\n{text}\\end{{document}}"
    )
    assert not re.search(rb"Overfull|too large", pdflatex(tmp_path, "paper"))


def test_findings_follow_the_scores():
    said = " ".join(findings(comparison([[3, 1, 2]] * 12)))
    assert "goes to m1 on KL (1.00)" in said
    assert "better than no other method, and worse than m1 and m2." in said
    assert "no difference" in " ".join(findings(comparison([[1, 2], [2, 1]])))
    assert findings(comparison([[2, 1]])) == ["On d0, the best mean KL is 1.0000, from m1."]


def test_the_report_answers_first_and_holds_its_files(cli):
    Path("scores.csv").write_text("dataset,ours,knn\nfaces,0.1,0.2\ngenes,0.3,0.4\n")
    cli("compare", "scores.csv", "--metric", "kl", "--out", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.index("goes to ours") < page.index("<img") < page.index("Contents") < page.index("<table")
    assert page.count("<details open") == 1
    files = dict(re.findall(r'download="(.*?)" href="data:.*?base64,(.*?)"', page))
    assert {"results.csv", "results.tex", "cd_kl.pdf"} <= set(files)
    for name, content in files.items():
        assert base64.b64decode(content) == next(Path("out").glob(f"*/{name}")).read_bytes()


def test_latex_has_powers_of_ten_and_room_before_a_mark():
    table = Table("T", "C.", pd.DataFrame(), ["Name", "p"], [["run 9.4e-04", "9.4e-04"], ["b", "0.10◦"]])
    text = latex(table, "t", {})
    assert r"run 9.4e-04 & 9.4$\times$10$^{-4}$" in text
    assert r"0.10$\,\circ$" in text


def test_times_have_three_digits_and_speak_only_of_methods_that_ran():
    timed = comparison([[1.52398, 0.0123, 123.4], [10.06, 0.00001, 0.5]])
    timed.summaries["metric"] = "fit_seconds"
    table = tables.running_time(timed)
    assert table.rows == [["d0", "1.52", "0.012", "123"], ["d1", "10.1", "<0.001", "0.500"]]
    assert "CDL-LD" not in table.caption
