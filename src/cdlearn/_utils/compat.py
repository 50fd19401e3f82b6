"""Every use of another library's internals.

Each entry says why the library's public interface does not do. tests/test_compat.py has a test for
each that fails when its target is gone, and pyproject.toml caps each of these libraries at its
major version. This module imports none of them until it is asked to.
"""

import dis
import json
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

# PyTorch

_ANSWERS_WITHOUT_CUDA = {"is_available": False, "device_count": 0}
_cuda_is_hidden = ContextVar("cuda_is_hidden", default=False)
_cuda_lock = threading.Lock()
# PyTorch's own functions, once for each open block in any thread.
_cuda_originals: list[dict[str, Any]] = []


@contextmanager
def cuda_hidden() -> Iterator[None]:
    """Tell this thread that there is no card.

    Wherever a card is available, Lightning starts CUDA to save its random state, and Adam to ask
    whether a graph is being captured. Neither has a setting for that. CUDA_VISIBLE_DEVICES would
    hide the card for the rest of the caller's process.
    """
    cuda = import_module("torch.cuda")
    with _cuda_lock:
        if _cuda_originals:
            originals = _cuda_originals[0]
        else:
            originals = {name: getattr(cuda, name) for name in _ANSWERS_WITHOUT_CUDA}
        _cuda_originals.append(originals)
        for name, answer in _ANSWERS_WITHOUT_CUDA.items():
            setattr(cuda, name, _unless_hidden(originals[name], answer))
    token = _cuda_is_hidden.set(True)
    try:
        yield
    finally:
        _cuda_is_hidden.reset(token)
        with _cuda_lock:
            _cuda_originals.pop()
            if not _cuda_originals:
                vars(cuda).update(originals)


def _unless_hidden(question: Callable[[], int], answer: int) -> Callable[[], int]:
    return lambda: answer if _cuda_is_hidden.get() else question()


def processor_has_bfloat16() -> bool:
    """Tell whether the processor has instructions for bfloat16, without which it is slower.

    PyTorch has a public way to ask only in its latest versions.
    """
    cpu = import_module("torch.cpu")
    return bool(cpu._is_avx512_bf16_supported() or cpu._is_amx_tile_supported())


# Lightning


def leave_signals_alone(trainer: Any) -> None:
    """Keep a Trainer from answering SIGTERM by exiting with status 0.

    Lightning has no setting for that.
    """
    trainer._signal_connector.register_signal_handlers = lambda: None


# scikit-learn


def output_format(estimator: Any) -> str:
    """Return what `set_output` chose. scikit-learn offers that for transformers only."""
    return getattr(estimator, "_sklearn_output_config", {}).get("transform", "default")


def set_output_format(estimator: Any, name: str) -> None:
    """Note the choice of `set_output` under the attribute that scikit-learn's `clone` keeps."""
    estimator._sklearn_output_config = {"transform": name}


# CPython


def spells_out(function: Any, text: str) -> bool:
    """Tell whether the function's body holds this string, as in `kwargs.get("seed")`.

    No signature shows that.
    """
    return text in function.__code__.co_consts


def passes_keywords_to_a_constructor(function: Any) -> bool:
    """Tell whether the function's body has something like `super().__init__(**kwargs)`."""
    unpacks = any(step.opname == "DICT_MERGE" for step in dis.get_instructions(function))
    return unpacks and "__init__" in function.__code__.co_names


# openpyxl


def sheet_xml(sheet: Any) -> bytes:
    """Return the XML of a read-only sheet.

    Only that shows its merged cells and formulas.
    """
    with sheet._get_source() as source:
        return source.read()


# MLflow

_ARTIFACT_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}


def connect_to_a_database_only_once() -> None:
    """Make MLflow give up at once on a database that is down.

    Its ten tries take 100 s, and there is no setting.
    """
    vars(import_module("mlflow.store.db.utils"))["MAX_RETRY_COUNT"] = 1


def move_artifacts(store: Path, experiment_id: str, old: str, new: str) -> None:
    """Correct an experiment's absolute paths in the store, which MLflow's client cannot change.

    Logging everything anew would lose the runs' ids, and the notes and artifacts that people added.
    """
    with closing(sqlite3.connect(store)) as database, database:
        for table, column in _ARTIFACT_COLUMNS.items():
            change = (
                f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE experiment_id = ?"
            )
            database.execute(change, [old, new, experiment_id])


def saved_view_tag(key: str, name: str, created_at: int, view: Mapping[str, Any]) -> dict[str, str]:
    """Return the experiment's tag in which MLflow's pages keep a saved view.

    Only the pages can make one.
    """
    # Older versions of MLflow read the view itself, and newer ones its copy under `state`.
    described = {"name": name, "createdAt": created_at, "state": json.dumps(view), **view}
    return {f"mlflow.sharedViewState.{key}": json.dumps(described)}


def model_artifact_tag(folder: str, created: float) -> dict[str, str]:
    """Return the tag by which MLflow's pages know a folder among a run's artifacts for a model.

    MLflow sets it only when it logs a model itself, which would take pickle or a look at every
    installed package.
    """
    time = datetime.fromtimestamp(created, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
    described = {
        "artifact_path": folder,
        "utc_time_created": time,
        "flavors": {"python_function": {}},
    }
    return {"mlflow.log-model.history": json.dumps([described])}


# Snakemake


class SnakemakeRun:
    """What a Snakefile's `workflow` object knows of the run.

    Snakemake documents no way to ask for any of it.
    """

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def is_dry_run(self) -> bool:
        """Whether the jobs are only listed."""
        return bool(self._workflow.output_settings.dryrun)

    @property
    def only_touches(self) -> bool:
        """Whether the outputs are only marked as current, by `--touch`."""
        return bool(self._workflow.touch)

    @property
    def is_main_process(self) -> bool:
        """Whether the user started this process. A cluster's job reads the Snakefile too."""
        return bool(self._workflow.is_main_process)

    @property
    def runs_jobs_locally(self) -> bool:
        """Whether the jobs run on this machine, and not on a cluster."""
        return bool(self._workflow.local_exec)

    @property
    def deploys_with_conda(self) -> bool:
        """Whether `--sdm conda` was given."""
        return any(
            method.name == "CONDA"
            for method in self._workflow.deployment_settings.deployment_method
        )

    @property
    def has_scheduler(self) -> bool:
        """Whether Snakemake got as far as scheduling jobs, which `--list-rules` never does."""
        return bool(self._workflow.scheduler)

    @property
    def asks_for_everything(self) -> bool:
        """Whether the only target is the rule `all`."""
        return set(self._workflow.dag_settings.targets) <= {"all"}

    @property
    def rules_in_graph(self) -> set[str]:
        """The names of the rules that the targets need, whether or not they are due."""
        return {job.name for job in self._workflow.dag.jobs}

    @property
    def due_jobs(self) -> list[Any]:
        """The jobs that have still to run. Each has a name, wildcards, output and log."""
        return list(self._workflow.dag.needrun_jobs())

    @property
    def failed_jobs(self) -> list[Any]:
        """The jobs that have failed in this run."""
        return list(self._workflow.scheduler.failed)

    def is_forced_by_the_user(self, job: Any) -> bool:
        """Tell whether one of Snakemake's options for forcing names this job."""
        asked = self._workflow.dag_settings
        named = {*asked.forcerun, *(asked.targets if asked.forcetargets else ())}
        return asked.forceall or not {job.name, *job.output}.isdisjoint(map(str, named))

    def force(self, output: Path) -> None:
        """Have this output made again if a target needs it.

        `--forcerun` would make it a target too.
        """
        self._workflow.dag.forcefiles.add(output.as_posix())

    def configure_cluster_jobs(self, setting: str) -> None:
        """Give cluster nodes this one `--config KEY=VALUE`, in place of what the user typed."""
        self._workflow.config_settings.config_args = [setting]

    def lift_rate_limit(self) -> None:
        """Start jobs as fast as they come.

        The limit's timers make Snakemake go through all jobs again and again.
        """
        self._workflow.scheduler.job_rate_limiter = None
