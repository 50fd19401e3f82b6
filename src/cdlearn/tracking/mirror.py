"""Make MLflow hold the runs that are wanted, once each. Only runs with this folder's owner tag are
ever changed.

A run that still shows the same fit is added to, and so keeps its id. Any other goes to MLflow's
bin, and hands what people added to it to the run that replaces it.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from cdlearn._utils.compat import model_artifact_tag
from cdlearn.experiment.layout import Layout
from cdlearn.tracking import additions, models
from cdlearn.tracking.logged_models import LoggedModels
from cdlearn.tracking.owner import user
from cdlearn.tracking.runs import Run
from cdlearn.tracking.tags import ATTEMPT, DIGEST, KIND, NO_SUCCESSOR, OWNER, SUPERSEDED, with_tags

_PARENT = "mlflow.parentRunId"


@dataclass(frozen=True)
class Mirror:
    """One folder's runs in one MLflow experiment."""

    client: Any
    experiment_id: str
    owner: str
    layout: Layout

    def search(self, tags: dict[str, str], in_bin: bool = False) -> Iterator[Any]:
        """Yield anybody's runs that have these tags, the latest first."""
        from mlflow.entities import ViewType

        where = ViewType.DELETED_ONLY if in_bin else ViewType.ACTIVE_ONLY
        return with_tags(
            self.client.search_runs, self.experiment_id, tags, run_view_type=where, max_results=1000
        )

    def ours(self, tags: dict[str, str]) -> list[Any]:
        """Return this folder's runs that have these tags."""
        return list(self.search({OWNER: self.owner} | tags))

    def synchronise(self, scope: dict[str, str], wanted: Sequence[Run]) -> list[Any]:
        """Make our runs with the tags of `scope` be the wanted ones and their children, and return
        the former.
        """
        stored = defaultdict(list)
        for found in self.ours(scope):
            stored[additions.our_name(found)].append(found)
        # The seeds of a method that is being refitted, or has failed, go to the bin before their
        # successors exist.
        binned: dict[str, Any] = {}
        for found in self.search({OWNER: self.owner, NO_SUCCESSOR: "true"} | scope, in_bin=True):
            binned.setdefault(additions.our_name(found), found)
        logged_models = LoggedModels(self.client, self.experiment_id, {OWNER: self.owner} | scope)
        parents = []
        for run in wanted:
            parents.append(
                parent := self._place(run, stored.pop(run.name, []), binned.get(run.name), {})
            )
            for child in run.children:
                family = {_PARENT: parent.info.run_id}
                seed = self._place(
                    child, stored.pop(child.name, []), binned.get(child.name), family
                )
                if child.model:
                    model_id = logged_models.place(child, child.model, seed.info.run_id)
                    if model_id not in _model_ids(seed):
                        self._log_model_scores(seed, child, model_id)
                    for producer in (seed, parent) if child.model == run.model else (seed,):
                        self._log_output(producer, model_id)
        logged_models.discard_outdated(
            [run.tags["method"] for run in wanted if run.status != "FINISHED"]
        )
        # Children go first: it is by its parents that a data set which has left the experiment is
        # found.
        for name in sorted(stored, reverse=True):
            for found in stored[name]:
                self.client.set_tag(found.info.run_id, NO_SUCCESSOR, "true")
                self.discard(found)
        return parents

    def discard(self, stored: Any) -> None:
        """Move a run to MLflow's bin."""
        # Restoring an experiment empties its bin.
        self.client.set_tag(stored.info.run_id, SUPERSEDED, "true")
        self.client.delete_run(stored.info.run_id)

    def _place(self, run: Run, namesakes: list[Any], binned: Any, family: dict[str, str]) -> Any:
        current = [found for found in namesakes if SUPERSEDED not in found.data.tags]
        same = next((found for found in current if _shows_same_fit(found, run)), None)
        marks = {KIND: run.kind, OWNER: self.owner, ATTEMPT: run.attempt} | family
        predecessors = [found for found in current or filter(None, [binned]) if found is not same]
        if same is None:
            same = self._create(run, marks, predecessors)
        else:
            self._update(same, run, marks)
        for found in predecessors:
            additions.pass_on_files(self.client, found, same.info.run_id)
        for found in namesakes:
            if found is not same:
                self.discard(found)
        return same

    def _create(self, run: Run, marks: dict[str, str], predecessors: list[Any]) -> Any:
        """Log a new run, with all that people added to its predecessors.

        Until its status is set, which is last, a run counts as half written.
        """
        added: dict[str, str] = {}
        name = run.name
        for found in predecessors:
            added |= additions.added_tags(found.data.tags)
            if name == run.name:
                name = found.info.run_name
        tags = {"mlflow.user": user()} | added | marks | run.tags | {DIGEST: run.digest}
        tags |= additions.colour_tag(run.tags, added) | _model_tag(run)
        stored = self.client.create_run(self.experiment_id, _milliseconds(run.started), tags, name)
        self._fill(stored, run)
        return stored

    def _update(self, stored: Any, run: Run, marks: dict[str, str]) -> None:
        from mlflow.entities import RunTag

        run_id = stored.info.run_id
        tags = marks | run.tags | {DIGEST: run.digest}
        tags |= additions.colour_tag(run.tags, additions.added_tags(stored.data.tags)) | _model_tag(
            run
        )
        is_whole = tags.items() <= stored.data.tags.items() and stored.info.status == run.status
        if is_whole and (not (run.artifacts or run.model) or self.client.list_artifacts(run_id)):
            return
        self._fill(stored, run)
        self.client.log_batch(
            run_id, tags=[RunTag(*tag) for tag in tags.items() - stored.data.tags.items()]
        )

    def _fill(self, stored: Any, run: Run) -> None:
        """Log whatever the stored run lacks."""
        from mlflow.entities import Metric, Param

        run_id = stored.info.run_id
        has = stored.data
        ended = stored.info.start_time + _milliseconds(run.seconds)
        now = _milliseconds(time.time()) if run.status == "RUNNING" else ended
        metrics = [
            Metric(name, value, now, 0)
            for name, value in run.scores.items()
            if name not in has.metrics
        ]
        for name, curve in run.curves.items():
            history = self.client.get_metric_history(run_id, name) if name in has.metrics else []
            last = max((point.step for point in history), default=-1)
            metrics += [Metric(name, value, now, step) for step, value in curve if step > last]
        self.client.log_batch(
            run_id, metrics, [Param(*pair) for pair in run.params.items() - has.params.items()]
        )
        if "data_sha256" in run.tags and not (stored.inputs and stored.inputs.dataset_inputs):
            self.client.log_inputs(
                run_id, [self._input(run.tags["dataset"], run.tags["data_sha256"])]
            )
        for name, path in run.artifacts.items():
            if (place := PurePosixPath(name)).name == path.name:
                self.client.log_artifact(
                    run_id, str(path), str(place.parent) if place.parent.name else None
                )
            else:
                self.client.log_text(
                    run_id, path.read_text(encoding="utf-8", errors="replace"), name
                )
        for name, text in run.texts.items():
            self.client.log_text(run_id, text, name)
        if run.model:  # for runs:/ID/model, which finds no logged model that has a name of its own
            with models.packaged(run.model, run_id) as folder:
                self.client.log_artifacts(run_id, folder, "model")
        if run.status != "RUNNING":
            self.client.set_terminated(run_id, run.status, ended)

    def _log_model_scores(self, stored: Any, run: Run, model_id: str) -> None:
        from mlflow.entities import Metric

        # With the time of the run's own, MLflow takes them for the same values, and adds only the
        # link.
        ended = stored.info.start_time + _milliseconds(run.seconds)
        scores = [
            Metric(name, value, ended, 0, model_id=model_id) for name, value in run.scores.items()
        ]
        self.client.log_batch(stored.info.run_id, scores)

    def _log_output(self, stored: Any, model_id: str) -> None:
        from mlflow.entities import LoggedModelOutput

        if model_id not in _model_ids(stored):
            self.client.log_outputs(stored.info.run_id, [LoggedModelOutput(model_id, step=0)])

    def _input(self, dataset: str, sha256: str) -> Any:
        from mlflow.entities import Dataset, DatasetInput

        source = json.dumps({"uri": self.layout.dataset(dataset).as_posix()})
        return DatasetInput(Dataset(dataset, sha256[:8], "local", source))


def _shows_same_fit(stored: Any, run: Run) -> bool:
    """MLflow cannot change a param, and would keep a changed score's old value beside the new."""
    has = stored.data
    return (
        has.tags.get(ATTEMPT, "") == run.attempt
        and all(has.params.get(key, value) == value for key, value in run.params.items())
        and all(has.metrics.get(key, value) == value for key, value in run.scores.items())
    )


def _model_tag(run: Run) -> dict[str, str]:
    """Return the tag by which the table of runs lists a run's model, and the run's page gives it a
    snippet.
    """
    return model_artifact_tag("model", run.started) if run.model else {}


def _model_ids(stored: Any) -> list[str]:
    if stored.outputs:
        return [output.model_id for output in stored.outputs.model_outputs]
    return []


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
