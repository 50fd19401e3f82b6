"""The command for tables of scores from anywhere."""

import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import cdlearn
from cdlearn.cli.arguments import LIST, Force, reading_flags
from cdlearn.errors import ComparisonWarning
from cdlearn.io.options import Scope


@reading_flags(Scope.FILE)
def compare(
    files: Annotated[
        list[Path],
        Argument(
            metavar="SCORES...",
            help="Long or wide, in any format that `inspect` reads; or one a method.",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")],
    higher: Annotated[
        str, Option(metavar=LIST, help="Metrics, or data sets, for which higher is better.")
    ] = "",
    lower: Annotated[
        str, Option(metavar=LIST, help="Metrics, or data sets, for which lower is better.")
    ] = "",
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="The metric to compare, or its name if the table gives none."),
    ] = None,
    methods: Annotated[str, Option(metavar=LIST, help="The methods to compare.")] = "",
    control: Annotated[
        str | None, Option(metavar="METHOD", help="By default, the first method.")
    ] = None,
    references: Annotated[str, Option(metavar=LIST, help="Methods to show but not rank.")] = "",
    test: Annotated[
        str, Option(help="For the diagrams: bonferroni_dunn, nemenyi or wilcoxon_holm.")
    ] = "bonferroni_dunn",
    alpha: Annotated[float, Option(help="The level of all tests.")] = 0.05,
    test_fraction: Annotated[
        float | None, Option(help="The share of rows in a test split, unless they are folds.")
    ] = None,
    paired_test: Annotated[
        str | None,
        Option(
            help="Count the control's wins, ties and losses by the corrected or the plain t-test."
        ),
    ] = None,
    drop_incomplete: Annotated[
        bool, Option("--drop-incomplete", help="Leave out, and name, data sets with missing cells.")
    ] = False,
    ignore: Annotated[str, Option(metavar=LIST, help="Columns or rows to leave out.")] = "",
    keep: Annotated[
        str, Option(metavar=LIST, help="Methods or data sets to rank, whatever they look like.")
    ] = "",
    method_column: Annotated[
        str | None, Option(metavar="NAME", help="The column that names the methods.")
    ] = None,
    dataset_column: Annotated[
        str | None, Option(metavar="NAME", help="The column that names the data sets.")
    ] = None,
    split_column: Annotated[
        str, Option(metavar=LIST, help="The columns that name the splits.")
    ] = "",
    metric_column: Annotated[
        str | None, Option(metavar="NAME", help="The column that names the metrics.")
    ] = None,
    score_column: Annotated[
        str | None, Option(metavar="NAME", help="The column that holds the scores.")
    ] = None,
    transpose: Annotated[
        bool, Option("--transpose", help="Swap what is taken for methods and for data sets.")
    ] = False,
    force: Force = False,
    **reading: Any,
) -> None:
    """Turn any table of scores into ranks, tests, LaTeX and diagrams."""
    warnings.simplefilter("ignore", ComparisonWarning)  # they are printed with the rest
    report = cdlearn.compare(
        files,
        higher=higher,
        lower=lower,
        metric=metric,
        methods=methods,
        control=control,
        references=references,
        test=test,
        alpha=alpha,
        test_fraction=test_fraction,
        paired_test=paired_test,
        drop_incomplete=drop_incomplete,
        ignore=ignore,
        keep=keep,
        method_column=method_column,
        dataset_column=dataset_column,
        split_column=split_column,
        metric_column=metric_column,
        score_column=score_column,
        transpose=transpose,
        **reading,
    )
    report.save(out, force)
    print(report)
    print(f"Open {out / 'report.html'}.")
