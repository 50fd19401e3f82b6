"""Commands for experiments and their results."""

import json
import os
import re
import sys
import traceback
from bdb import BdbQuit
from itertools import takewhile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cdlearn._utils.files import workflow_home
from cdlearn._utils.spelling import called_from
from cdlearn.cli.arguments import Force
from cdlearn.errors import SWEEP_ADVICE, WINDOWS_ADVICE, InputError


def run(
    overrides: Annotated[
        list[str] | None,
        Argument(
            metavar="[OVERRIDE]...",
            help=(
                "Settings such as experiment=demo seeds=3, and files to make, such as "
                "tables/results.tex. What follows `--` goes to Snakemake."
            ),
        ),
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
    cfg: Annotated[
        str | None,
        Option(metavar="job", help="Only print the composed settings, as Hydra's --cfg job does."),
    ] = None,
    multirun: Annotated[bool, Option("--multirun", "-m", hidden=True)] = False,
) -> None:
    """Run an experiment in the current folder, using its conf/ folder too if there is one."""
    if multirun:
        raise InputError(SWEEP_ADVICE)
    settings, targets, options = _sorted_words(overrides or [])
    if cfg is not None:
        if cfg != "job":
            raise InputError(f"--cfg takes only `job`; got '{cfg}'.")
        from cdlearn.experiment.compose import as_yaml

        print(as_yaml(settings), end="")
        return
    if sys.platform == "win32":
        raise InputError(WINDOWS_ADVICE)
    profile = workflow_home() / ("workflow/profiles/slurm" if slurm else "profiles/default")
    command = [
        sys.executable,
        "-Pm",
        "snakemake",
        *targets,
        "--snakefile",
        str(workflow_home() / "Snakefile"),
    ]
    command += [
        "--workflow-profile",
        str(profile),
        "--jobs" if slurm and cores != "all" else "--cores",
        cores,
    ]
    # A job's reason lists every one of its inputs, in one line.
    command += ["--quiet", "host", "reason"]
    if dry_run:
        command += ["--dry-run", "--printshellcmds"]
    site = {"slurm_partition": partition, "slurm_account": account}
    if resources := [f"{key}={value!r}" for key, value in site.items() if value]:
        if not slurm:
            raise InputError("--partition and --account need --slurm.")
        command += ["--default-resources", *resources]
    os.execv(
        sys.executable,
        [*command, *options, "--config", f"hydra={json.dumps(settings, ensure_ascii=False)}"],
    )


def _sorted_words(words: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Return Hydra's overrides, Snakemake's targets, and Snakemake's options."""
    own = list(takewhile(lambda word: not word.startswith("-"), words))
    options = words[len(own) :]
    if any(word.partition("=")[0] in ("--config", "-C") for word in options):
        raise InputError(
            "Write settings before `--`, as in `cdlearn run seeds=3`, without --config."
        )
    settings = [word for word in own if "=" in word or word.startswith("~")]
    targets = [word for word in own if word not in settings]
    is_in_results = re.compile(
        r"((tables|figures|studies|splits|predictions)/.+|[^/]+)\.\w+"
    ).fullmatch
    if any(map(is_in_results, targets)):
        from cdlearn.experiment.compose import compose
        from cdlearn.experiment.layout import Layout

        root = Layout(compose(settings)["name"]).root
        targets = [str(root / word) if is_in_results(word) else word for word in targets]
    return settings, targets, options


def try_(
    method: Annotated[str, Argument(help="The id of a method, yours or built in.")],
    dataset: Annotated[str, Argument(help="The id of a data set.")],
    overrides: Annotated[
        list[str] | None,
        Argument(
            metavar="[OVERRIDE]...",
            help="As for `run`. The experiment is ldl unless they name another.",
        ),
    ] = None,
    fold: Annotated[int, Option(metavar="N", min=0, help="The number of the split.")] = 0,
    pdb: Annotated[bool, Option("--pdb", help="Open the debugger where it fails.")] = False,
) -> None:
    """Fit a method on one fold, in the foreground, and show its scores among the published."""
    from cdlearn.benchmark.trying import try_method
    from cdlearn.benchmark.user_code import user_failure

    try:
        with called_from("yaml"):
            try_method(method, dataset, overrides or [], fold)
    except BdbQuit:
        sys.exit(1)
    except Exception as error:
        failure = user_failure(error)
        if isinstance(error, InputError) and not failure:
            raise
        cause = failure.error if failure else error
        traceback.print_exception(cause)
        if pdb:
            from pdb import post_mortem

            post_mortem(cause.__traceback__)
        sys.exit(1)


def list_(
    kind: Annotated[
        str | None,
        Argument(
            help="methods, datasets, metrics, experiments or tables. By default, the first four."
        ),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Argument(metavar="[OVERRIDE]...", help="For tables: which experiment, as for `run`."),
    ] = None,
) -> None:
    """Show what there is, with your own files in conf/ among it."""
    from cdlearn.benchmark.listing import what_there_is

    print(what_there_is(kind, overrides or []), end="")


def archive(
    experiment: Annotated[str, Argument(help="One that has been run in this folder.")],
    out: Annotated[Path, Option(metavar="FILE.zip", help="The file to write.")],
    force: Force = False,
) -> None:
    """Write what a reviewer needs to make the tables again.

    It holds no data and no absolute path.
    """
    from cdlearn.benchmark import archive as archiving

    archiving.archive(experiment, out, force)
    print(f"Wrote {out}. Where it is unpacked, `cdlearn tables . --out again` remakes the tables.")


def tables(
    folder: Annotated[Path, Argument(help="An unpacked archive, or a folder of results.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")],
    force: Force = False,
) -> None:
    """Make an experiment's tables and figures again from its scores, without data or training."""
    from cdlearn.benchmark.archive import regenerate

    if lacking := regenerate(folder, out, force):
        print(f"Left out, as they need more than the scores: {', '.join(lacking)}.")
    print(f"Open {out / 'report.html'}.")


def export(
    experiment: Annotated[str, Argument(help="One that has been run in this folder.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")],
    force: Force = False,
) -> None:
    """Write an experiment's splits for use elsewhere, as DIR/DATASET/seedN.mat.

    N counts the splits, or the folds. Each file holds X_train, D_train and X_test. Unless the
    protocol is standard, it has background_train (NaN except for anchors), and X_all_zero if some
    training rows have a background of 1. Save the predictions as FOLDER/DATASET/seedN.csv, and name
    FOLDER under `predictions` in a method's YAML.
    """
    from cdlearn.benchmark.export import export_splits

    print(f"Wrote {export_splits(experiment, out, force)} splits to {out}.")


def track(
    experiments: Annotated[
        list[str] | None, Argument(metavar="[EXPERIMENT]...", help="By default, all.")
    ] = None,
) -> None:
    """Restore MLflow's runs and artifacts from results/, without training."""
    from cdlearn.benchmark.retracking import track_experiments

    for line in track_experiments(experiments or []):
        print(line, flush=True)


def ui(
    port: Annotated[
        int, Option(metavar="N", min=1, max=65535, help="The port on 127.0.0.1.")
    ] = 5000,
) -> None:
    """Serve this folder's MLflow pages on loopback, and print a link to each experiment."""
    from cdlearn.tracking.ui import serve

    serve(port)
