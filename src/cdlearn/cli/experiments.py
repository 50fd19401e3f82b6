"""Commands for experiments and their results."""

import json
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import cdlearn
from cdlearn._utils.files import workflow_home
from cdlearn.cli.arguments import LIST, Force, reading_flags
from cdlearn.errors import SWEEP_ADVICE, ComparisonWarning, InputError
from cdlearn.io.options import Scope


def run(
    overrides: Annotated[
        list[str] | None, Argument(metavar="[OVERRIDE]...", help="Such as experiment=demo seeds=3.")
    ] = None,
    cores: Annotated[str, Option(metavar="N", help="How many jobs run at once.")] = "all",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only list the jobs that would run, with their commands.")
    ] = False,
    slurm: Annotated[bool, Option("--slurm", help="Submit the jobs to Slurm.")] = False,
    partition: Annotated[
        str | None, Option(metavar="NAME", help="With --slurm, the partition.")
    ] = None,
    account: Annotated[
        str | None, Option(metavar="NAME", help="With --slurm, the account.")
    ] = None,
    multirun: Annotated[bool, Option("--multirun", "-m", hidden=True)] = False,
) -> None:
    """Run an experiment in the current folder, using its conf/ folder too if there is one."""
    if multirun:
        raise InputError(SWEEP_ADVICE)
    profile = workflow_home() / ("workflow/profiles/slurm" if slurm else "profiles/default")
    command = [
        sys.executable,
        "-Pm",
        "snakemake",
        "--snakefile",
        str(workflow_home() / "Snakefile"),
    ]
    command += [
        "--workflow-profile",
        str(profile),
        "--jobs" if slurm and cores != "all" else "--cores",
        cores,
    ]
    command += ["--dry-run", "--printshellcmds"] if dry_run else ["--quiet", "host", "reason"]
    site = {"slurm_partition": partition, "slurm_account": account}
    if resources := [f"{key}={value!r}" for key, value in site.items() if value]:
        if not slurm:
            raise InputError("--partition and --account need --slurm.")
        command += ["--default-resources", *resources]
    os.execv(
        sys.executable,
        [*command, "--config", f"hydra={json.dumps(overrides or [], ensure_ascii=False)}"],
    )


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
    higher: Annotated[str, Option(metavar=LIST, help="Metrics for which higher is better.")] = "",
    lower: Annotated[str, Option(metavar=LIST, help="Metrics for which lower is better.")] = "",
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="The metric to compare, or its name if the table gives none."),
    ] = None,
    control: Annotated[
        str | None, Option(metavar="METHOD", help="By default, the first method.")
    ] = None,
    references: Annotated[str, Option(metavar=LIST, help="Methods to show but not rank.")] = "",
    test: Annotated[
        str, Option(help="For the diagrams: bonferroni_dunn, nemenyi or wilcoxon_holm.")
    ] = "bonferroni_dunn",
    alpha: Annotated[float, Option(help="The level of all tests.")] = 0.05,
    test_fraction: Annotated[
        float, Option(help="The share of rows in a test split, for paired intervals.")
    ] = 0.2,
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
        control=control,
        references=references,
        test=test,
        alpha=alpha,
        test_fraction=test_fraction,
        paired_test=paired_test,
        drop_incomplete=drop_incomplete,
        ignore=ignore,
        **reading,
    )
    report.save(out, force)
    print(report)
    print(f"Open {out / 'report.html'}.")


def export(
    experiment: Annotated[str, Argument(help="One that has been run in this folder.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")],
) -> None:
    """Write an experiment's splits for use elsewhere, as DIR/DATASET/seedN.mat.

    N counts the splits, or the folds. Each file holds X_train, D_train and X_test. Unless the
    protocol is standard, it has background_train (NaN except for anchors), and X_all_zero if some
    training rows have a background of 1. Save the predictions as FOLDER/DATASET/seedN.csv, and name
    FOLDER under `predictions` in a method's YAML.
    """
    from cdlearn.experiment.export import export_splits

    print(f"Wrote {export_splits(experiment, out)} splits to {out}.")


def track(
    experiments: Annotated[
        list[str] | None, Argument(metavar="[EXPERIMENT]...", help="By default, all.")
    ] = None,
) -> None:
    """Restore MLflow's runs and artifacts from results/, without training."""
    from cdlearn.workflow.retracking import track_experiments

    for line in track_experiments(experiments or []):
        print(line, flush=True)


def ui(
    port: Annotated[
        int, Option(metavar="N", min=1, max=65535, help="The port on 127.0.0.1.")
    ] = 5000,
) -> None:
    """Serve MLflow's pages for this folder on loopback, and print a link to each
    experiment's runs.
    """
    from cdlearn.tracking.ui import serve

    serve(port)
