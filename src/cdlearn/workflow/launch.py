"""What happens around Snakemake's jobs: the settings, first checks, the lock and last words."""

import atexit
import gc
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cdlearn._utils.compat import SnakemakeRun
from cdlearn._utils.processes import RUN_PROCESS, STARTED
from cdlearn.benchmark import checksums, imports
from cdlearn.benchmark.code_digest import imports_lightning, target_modules
from cdlearn.benchmark.preflight import check_code, check_settings
from cdlearn.benchmark.targets import Targets
from cdlearn.datasets.public.pins import RAW
from cdlearn.errors import WINDOWS_ADVICE, InputError, MissingExtra
from cdlearn.experiment.compose import Available, what_is_available
from cdlearn.experiment.layout import DECAY_SEARCH, Layout, first_model
from cdlearn.experiment.settings import Experiment
from cdlearn.migrations.results import keep_format_1_scores
from cdlearn.paper.design import CDL_LD
from cdlearn.tracking.store import has_lost_runs, where_to_look
from cdlearn.workflow import server
from cdlearn.workflow.finished_splits import remove_checkpoints
from cdlearn.workflow.messages import cause_in, cause_of_failure, note_outside_stop, pack, unpack
from cdlearn.workflow.ownership import claim_outputs
from cdlearn.workflow.watcher import Watcher

_TRAINING_RULES = ("fit", "search_decay")


class Launch:
    """Made when the Snakefile is read, which changes nothing on disk.

    Snakemake's handlers call its methods.
    """

    def __init__(self, snakemake_config: dict[str, Any], workflow: Any) -> None:
        # Or reading the source for its digests makes the collector walk every library, many times.
        gc.freeze()
        self.snakemake = SnakemakeRun(workflow)
        self._has_started = False
        self._has_forced = False
        self._server: subprocess.Popen[bytes] | None = None
        self._watcher: Watcher | None = None
        # Jobs must find this Python even when its environment was not activated.
        os.environ["PATH"] = os.pathsep.join(
            [str(Path(sys.executable).parent), os.environ.get("PATH", "")]
        )
        with _plain_exit():
            self.request = self._read_request(snakemake_config)
            self.experiment = Experiment.from_config(self.request.config)
            self.targets = Targets(self.experiment)
            self.layout = self.experiment.layout
            check_settings(self.experiment)
            if self.snakemake.is_dry_run:
                sys.dont_write_bytecode = True  # it leaves no __pycache__ beside the user's code
                check_code(
                    self.experiment,
                    self.targets.methods,
                    product(self.experiment.datasets, self.targets.methods),
                )
        atexit.register(self._end_if_nothing_was_due)

    def _read_request(self, snakemake_config: dict[str, Any]) -> Available:
        """Cluster nodes read the Snakefile again.

        They get the composed settings, in a form that needs no quoting.
        """
        if "composed" in snakemake_config:
            os.environ[STARTED], *request = unpack(snakemake_config["composed"])
            return Available(*request)
        if sys.platform == "win32":
            raise InputError(WINDOWS_ADVICE)
        if self.snakemake.deploys_with_conda:
            raise InputError(
                "--sdm conda is not supported: the Snakefile itself imports cdlearn, and jobs "
                "share its environment. Create that from environment.yml, activate it, and run "
                "without --sdm conda."
            )
        os.environ[STARTED] = str(time.time())
        request = what_is_available(_overrides(snakemake_config))
        self.snakemake.configure_cluster_jobs(f"composed={pack([os.environ[STARTED], *request])}")
        return request

    def force_doubtful_outputs(self, wildcards: object) -> list[str]:
        """An input function that names no input. It acts like --forcerun, but adds no target.

        It forces outputs that were changed since their step wrote them or whose imports have
        changed, and logging that has not reached MLflow.
        """
        if self.snakemake.is_main_process and not self._has_forced:
            self._has_forced = True
            tracked = {*self.targets.tracked_fits, self.layout.tracked()}
            is_lost = has_lost_runs(self.layout)
            probes = self.layout.probe("any").parent.glob("*.txt")
            for path in filter(Path.exists, [*self.targets.outputs, *probes]):
                is_unlogged = path in tracked and (path.stat().st_size > 0 or is_lost)
                if is_unlogged or not (checksums.is_intact(path) and imports.are_current(path)):
                    self.snakemake.force(path)
            for model in map(first_model, self._damaged_models()):
                self.snakemake.force(self.layout.predictions(model.parent.name, model.stem))
        return []

    def _damaged_models(self) -> list[Path]:
        """Return the kept models that were changed or removed.

        They are no rule's output, as only a fit finds out whether its model can be saved.
        """
        folders = [self.layout.model(dataset, "any").parent for dataset in self.experiment.datasets]
        return [
            path
            for folder in folders
            for path in checksums.recorded(folder)
            if not checksums.is_intact(path)
        ]

    def start(self) -> None:
        """Take the lock, claim the outputs, check the methods, and start the helpers."""
        self._has_started = True
        due = self.snakemake.due_jobs
        with _plain_exit():
            self._lock = _locked(self.layout)
            keep_format_1_scores(self.layout.scores, self.layout.experiment)
            if self.snakemake.only_touches:
                touched = [Path(file) for job in due for file in job.output if Path(file).exists()]
                checksums.record(touched)
                imports.accept(touched)
                for model in self._damaged_models():
                    checksums.forget(model)
                return
            self._claim_outputs(due)
            self._forget_forced_splits(due)
            for folder in (self.layout.root, self.layout.processed):
                for leftover in folder.glob("**/.partial-*"):
                    leftover.unlink()
            # The paper's own training rule has no method among its wildcards: it trains CDL-LD.
            training = [job.wildcards for job in due if job.name in _TRAINING_RULES]
            fits = [(wildcards.dataset, wildcards.get("method", CDL_LD)) for wildcards in training]
            if self.snakemake.runs_jobs_locally:
                os.environ[RUN_PROCESS] = str(os.getpid())
                self.snakemake.lift_rate_limit()  # it is meant to spare a cluster's queue
                if not self._may_use_gpu(fits):
                    os.environ["CUDA_VISIBLE_DEVICES"] = ""
                modules = [
                    m
                    for _, method in fits
                    for m in target_modules(self.targets.methods[method].spec.settings)
                ]
                self._server = server.start(with_lightning=imports_lightning(*modules))
            self._check_code(fits)
            tracked = [
                (job.wildcards.dataset, job.wildcards.method)
                for job in due
                if self._is_tracked_fit(job)
            ]
            if tracked and any(job.name == "track_fits" for job in due):
                self._watcher = Watcher(self.request.config, tracked)

    def _forget_forced_splits(self, due: list[Any]) -> None:
        """Have the jobs that the user forces fit every split again."""
        for job in due:
            if job.name in _TRAINING_RULES and self.snakemake.is_forced_by_the_user(job):
                owner = job.wildcards.get("method", DECAY_SEARCH)
                folder = self.layout.finished_splits(job.wildcards.dataset, owner)
                for path in folder.glob("seed*-*.npz"):
                    path.unlink()
                remove_checkpoints(folder)

    def _check_code(self, fits: list[tuple[str, str]]) -> None:
        """Build the due methods in another process, so that this one imports none of them."""
        if fits or self.experiment.user_metrics:
            command = [
                sys.executable,
                "-Pm",
                "cdlearn.workflow",
                "check",
                pack([self.request.config, fits]),
            ]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                self._stop_server()
                raise InputError(cause_in(done.stderr))

    def _claim_outputs(self, due: list[Any]) -> None:
        outputs = [
            Path(file) for job in due for file in job.output if not Path(file).is_relative_to(RAW)
        ]
        models = [
            self.layout.model(job.wildcards.dataset, job.wildcards.method, seed)
            for job in due
            if job.name == "fit"
            for seed in range(self.targets.models_kept[job.wildcards.method])
        ]
        claim_outputs(self.layout, outputs, [Path(file) for job in due for file in job.log], models)

    def _may_use_gpu(self, fits: list[tuple[str, str]]) -> bool:
        asked = (self.targets.methods[method].may_use_gpu(dataset) for dataset, method in fits)
        return self.experiment.accelerator != "cpu" or any(asked)

    def _is_tracked_fit(self, job: Any) -> bool:
        return job.name == "fit" and job.wildcards.method in self.experiment.tracked_methods(
            job.wildcards.dataset
        )

    def succeed(self) -> None:
        """Stop the helpers, and show the results."""
        self._stop_server()
        if self._watcher:
            self._watcher.finish({})
        self._show_results()

    def fail(self) -> None:
        """Stop the helpers, and list each failed job with its cause."""
        self._stop_server()
        lines = [""]
        for job in sorted(self.snakemake.failed_jobs, key=lambda job: job.log[0]):
            if not self.snakemake.runs_jobs_locally:
                note_outside_stop(Path(job.log[0]))
            subject = "".join(
                f", {key.replace('dataset', 'data set')} {value}"
                for key, value in job.wildcards.items()
            )
            lines.append(
                f"FAILED: {job.name}{subject}: {cause_of_failure(Path(job.log[0]))}\n  Log: "
                f"{job.log[0]}"
            )
        lines.append(
            f"The run is incomplete, so any scores or tables in {self.layout.root} may be from an "
            "earlier run. Finished jobs are kept: run again to go on."
        )
        print("\n".join(lines), file=sys.stderr, flush=True)
        if self._watcher:
            self._watcher.finish(self._left_to_log())
            if self.layout.link.exists():
                print(where_to_look(self.layout), flush=True)

    def _left_to_log(self) -> dict[str, list[str]]:
        """Return the failed and the current methods of each data set with a failed fit."""
        failed = [job for job in self.snakemake.failed_jobs if self._is_tracked_fit(job)]
        waiting = [
            job for job in self.snakemake.due_jobs if job.name == "fit" and job not in failed
        ]
        stale = {(job.wildcards.dataset, job.wildcards.method) for job in waiting}
        return {
            dataset: [
                method
                for method in self.experiment.tracked_methods(dataset)
                if (dataset, method) not in stale
            ]
            for dataset in {job.wildcards.dataset for job in failed}
        }

    def _stop_server(self) -> None:
        if self._server is not None:
            self._server.communicate()

    def _end_if_nothing_was_due(self) -> None:
        """Snakemake calls no handler then."""
        snakemake = self.snakemake
        is_real_run = (
            snakemake.is_main_process and snakemake.has_scheduler and not snakemake.is_dry_run
        )
        if is_real_run and not self._has_started:
            self._show_results()

    def _show_results(self) -> None:
        layout = self.layout
        rules = self.snakemake.rules_in_graph
        if "report" in rules and layout.headline.exists():
            print(f"\n{layout.headline.read_text(encoding='utf-8')}")
            print(f"Results are in {layout.root}: open {layout.report}.", flush=True)
        if "track" in rules and layout.tracked().exists():
            problem = layout.tracked().read_text(encoding="utf-8")
            print(
                f"{problem} The results are complete, and the next run will log them."
                if problem
                else where_to_look(layout)
            )


def _overrides(snakemake_config: dict[str, Any]) -> list[str]:
    given = snakemake_config.get("hydra") or []
    if set(snakemake_config) - {"hydra"} or not isinstance(given, str | list):
        raise InputError(
            "Give settings as one string, with no space after a colon: "
            '--config hydra="experiment=demo seeds=3"'
        )
    try:
        return shlex.split(given) if isinstance(given, str) else given
    except ValueError as error:
        raise InputError(f"Cannot split the settings {given}: {error}.") from None


def _locked(layout: Layout) -> FileLock:
    """The operating system's lock ends with its process, where Snakemake's outlives kill -9."""
    lock = FileLock(layout.lock)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run of '{layout.root.name}' is already running in this folder. Wait for it "
            "or stop it; its lock goes away by itself."
        ) from None
    return lock


@contextmanager
def _plain_exit() -> Iterator[None]:
    """Snakemake would wrap an exception in a traceback."""
    try:
        yield
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        # On status 3, `make` installs the missing extra.
        raise SystemExit(3 if isinstance(error, MissingExtra) else 2) from None
