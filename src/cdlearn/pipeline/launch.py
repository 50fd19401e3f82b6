"""What happens around Snakemake's jobs: planning, locking, the first checks and the last words."""

import atexit
import json
import os
import re
import shlex
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock, Timeout

from cdlearn.errors import InputError
from cdlearn.layout import LOCAL_STORE
from cdlearn.pipeline.availability import available_config
from cdlearn.pipeline.forkserver import ADDRESS_VARIABLE
from cdlearn.pipeline.job import Job
from cdlearn.pipeline.plan import Plan
from cdlearn.pipeline.progress import Progress

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# These look at the workflow without running it. The Snakefile is read before Snakemake acts on them.
_ONLY_LOOKING = re.compile(
    r"-[pqkfF]*n[pqkfF]*|-[lSD]|--(dry-?run|lint|report|list[\w-]*|(d3)?dag|(rule|file)graph|(detailed-)?summary)(=.*)?"
)


class Launch:
    def __init__(self, snakemake_config: dict[str, Any], workflow: Any) -> None:
        self.workflow = workflow
        self.lock: FileLock | None = None
        self.server: subprocess.Popen[bytes] | None = None
        self.progress: Progress | None = None
        # Jobs must find this Python even when its environment was not activated.
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        try:
            self.plan = Plan(available_config(_overrides(snakemake_config), in_charge=workflow.is_main_process))
            if workflow.is_main_process:
                self._prepare(running=not any(map(_ONLY_LOOKING.fullmatch, sys.argv)))
        except InputError as error:
            _stop(error)

    def start(self) -> None:
        for pattern in ("receipts/**/*.failed", "**/.partial-*"):
            for leftover in self.plan.layout.root.glob(pattern):
                leftover.unlink()
        due = [(job.name, *job.wildcards) for job in self.workflow.dag.needrun_jobs()]
        self.progress = Progress([self.plan.jobs[key] for key in due if key in self.plan.jobs])
        # Other systems' libraries are not safe to fork.
        if sys.platform == "linux" and self.workflow.local_exec:
            with suppress(OSError):  # jobs do without it
                self._start_server()

    def succeeded(self) -> None:
        self._finish()
        root = self.plan.layout.root
        with suppress(OSError):  # a run for some targets only has no headline
            print(f"\n{(root / 'headline.txt').read_text(encoding='utf-8')}")
            print(f"Results are in {root}: open {root / 'report.html'}.")
            print(json.loads((root / "tracking.json").read_bytes())["message"], flush=True)

    def failed(self) -> None:
        self._finish()
        lines = [""]
        for job in filter(lambda job: job.failure.exists(), self.plan.jobs.values()):
            subject = "".join(
                f", {kind} {name}" for kind, name in zip(("data set", "method"), job.wildcards, strict=False)
            )
            lines.append(f"FAILED: {job.rule}{subject}: {job.failure.read_text(encoding='utf-8')}\n  Log: {job.log}")
        if not self.plan.job("present").is_done() or len(lines) > 1:
            lines.append(
                f"The run is incomplete, so any scores or tables in {self.plan.layout.root} may be from an "
                "earlier run. "
                "Finished jobs are kept: run again to go on."
            )
        print("\n".join(lines), file=sys.stderr, flush=True)

    def _prepare(self, running: bool) -> None:
        if running:
            self._take_lock()
        unfinished = [job for job in self.plan.jobs.values() if not job.is_done()]
        if not self._is_tracked():
            unfinished += [job for job in self.plan.jobs.values() if job.rule.startswith("track")]
        _check_methods(unfinished)
        if running:
            for job in unfinished:
                job.receipt.unlink(missing_ok=True)  # Snakemake reruns a job whose receipt is missing
            if not unfinished:
                atexit.register(self._end_without_jobs)

    def _end_without_jobs(self) -> None:
        """Snakemake calls no handler when there is nothing to do."""
        if self.progress is None:
            self.succeeded()

    def _take_lock(self) -> None:
        root = self.plan.layout.root
        root.mkdir(parents=True, exist_ok=True)
        self.lock = FileLock(root / ".lock")
        try:
            self.lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another run of '{root.name}' is already running in this folder. Wait for it or stop it; "
                "its lock goes away by itself."
            ) from None

    def _is_tracked(self) -> bool:
        """False if the server was down last time, or the local store has lost the summary run."""
        try:
            run_id = json.loads((self.plan.layout.root / "tracking.json").read_bytes())["summary_run"]
            if run_id is None or os.environ.get("MLFLOW_TRACKING_URI"):
                return run_id is not None
            with closing(sqlite3.connect(f"file:{LOCAL_STORE}?mode=ro", uri=True)) as store:
                return store.execute("SELECT 1 FROM runs WHERE run_uuid = ?", [run_id]).fetchone() is not None
        except (OSError, ValueError, sqlite3.Error):
            return False

    def _start_server(self) -> None:
        address = str(Path(tempfile.mkdtemp(prefix="cdlearn-")) / "jobs")  # a folder that only this user can enter
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen(socket.SOMAXCONN)
            self.server = subprocess.Popen(
                [sys.executable, "-Pm", "cdlearn.pipeline", "--serve", str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=os.environ | _ONE_THREAD | {"MLFLOW_DISABLE_TELEMETRY": "true"},
            )
        os.environ[ADDRESS_VARIABLE] = address

    def _finish(self) -> None:
        if self.progress is not None:
            self.progress.stop()
        if self.server is not None:
            self.server.communicate()


def _overrides(snakemake_config: dict[str, Any]) -> list[str]:
    given = snakemake_config.get("hydra") or []
    if set(snakemake_config) - {"hydra"} or not isinstance(given, str | list):
        raise InputError(
            'Give settings as one string, with no space after a colon: --config hydra="experiment=demo seeds=3"'
        )
    try:
        return shlex.split(given) if isinstance(given, str) else given
    except ValueError as error:
        raise InputError(f"Cannot split the settings {given}: {error}.") from None


def _check_methods(jobs: list[Job]) -> None:
    """Importing scikit-learn takes seconds, so only methods that are about to be fitted are checked."""
    distinct = {json.dumps(job.settings["settings"]): job for job in jobs if job.rule == "fit"}
    for job in distinct.values():
        if "_target_" in job.settings["settings"]:
            from cdlearn.pipeline.building import Recipe

            try:
                Recipe(job.settings["settings"]).check()
            except InputError as error:
                raise InputError(f"Method '{job.wildcards[1]}': {error}") from None


def _stop(error: InputError) -> NoReturn:
    """Snakemake would wrap an exception in a traceback."""
    print(f"Error: {error}", file=sys.stderr)
    raise SystemExit(2)
