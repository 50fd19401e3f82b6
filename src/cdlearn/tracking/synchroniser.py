"""Make MLflow hold the runs and models that are wanted, once each, and keep what people added."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from cdlearn._utils.compat import model_artifact_tag
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.records import LIBRARIES
from cdlearn.tracking import models, tags
from cdlearn.tracking.runs import CHOSEN, CONTENTS, TRIALS, KeptModel, Run
from cdlearn.tracking.store import user, without_password
from cdlearn.tracking.tags import (
    ATTEMPT,
    DIGEST,
    KIND,
    NO_SUCCESSOR,
    OWNER,
    SUPERSEDED,
    TITLE,
    with_tags,
)

# What people add to a run in MLflow: tags, a note, a name, a colour and files.
#
# It passes to the run's successor.

_COLOUR = "mlflow.runColor"
_OUR_TAGS = {
    "dataset",
    "method",
    "seed",
    "remarks",
    "data_sha256",
    "git_commit",
    "project_commit",
    "cdlearn",
    "python",
}
_FILES_OF_A_FIT = {"model", "source", "log.txt", TRIALS}
# What a summary of format 1 or 2 may have. It does not list its files.
_FILES_OF_A_SUMMARY = {
    "report.html",
    "scores.csv",
    "inferred_scores.csv",
    "experiment.json",
    "experiments_section.tex",
}
_FILES_OF_A_SUMMARY |= {"tables", "figures"}


def our_name(stored: Any) -> str:
    """The name that we gave this run, whatever it is called now."""
    parts = [
        stored.data.tags[key] for key in ("dataset", "method", "seed") if key in stored.data.tags
    ]
    kind = stored.data.tags.get(tags.KIND)
    if kind == "summary":
        return "summary"
    return "/".join(parts[: 2 if kind == "method" else 3])


def added_tags(stored: Mapping[str, str]) -> dict[str, str]:
    """Return the tags of a run or a model that a person set, and not we or MLflow."""

    def is_added(key: str) -> bool:
        if key == _COLOUR:
            return stored[key] != stored.get(tags.COLOUR)
        return key == tags.NOTE or not (
            key.startswith(("cdlearn.", "mlflow.")) or key in _OUR_TAGS or key in LIBRARIES
        )

    return {key: value for key, value in stored.items() if is_added(key)}


def colour_tag(wanted: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """MLflow's tag for the run's colour: the one that a person chose, or else ours."""
    colour = added.get(_COLOUR, wanted.get(tags.COLOUR))
    return {_COLOUR: colour} if colour else {}


def pass_on_files(client: Any, old: Any, new_id: str) -> None:
    """Copy the files that people attached to the old run."""
    old_id = old.info.run_id
    with TemporaryDirectory() as folder:
        ours = _FILES_OF_A_FIT
        if old.data.tags.get(tags.KIND) == "summary":
            ours = _FILES_OF_A_SUMMARY
            if CONTENTS in {item.path for item in client.list_artifacts(old_id)}:
                listed = Path(client.download_artifacts(old_id, CONTENTS, folder)).read_text(
                    encoding="utf-8"
                )
                ours = {CONTENTS, *listed.splitlines()}
        for name in _other_files(client, old_id, None, ours):
            parent = PurePosixPath(name).parent
            client.log_artifact(
                new_id, client.download_artifacts(old_id, name, folder), parent.name and str(parent)
            )


def _other_files(client: Any, run_id: str, folder: str | None, ours: set[str]) -> Iterator[str]:
    for item in client.list_artifacts(run_id, folder):
        if item.path not in ours:
            yield from _other_files(client, run_id, item.path, ours) if item.is_dir else [item.path]


# Kept models as MLflow's logged models, which its Models tab lists.
#
# Each belongs to the run of its seed.

# MLflow's page of a logged model has no snippet of its own, so this is the model's description.
_SNIPPET = """To load this model in any folder:

```python
import mlflow

mlflow.set_tracking_uri({address!r})
model = mlflow.pyfunc.load_model("models:/{model_id}")
print(model.predict({rows}))
```"""


class LoggedModels:
    """One owner's logged models with the tags of `scope`.

    Those that are not asked for with `place` are outdated.
    """

    def __init__(self, client: Any, experiment_id: str, scope: Mapping[str, str]) -> None:
        self._client = client
        self._experiment_id = experiment_id
        self._owner = scope[tags.OWNER]
        self._outdated = list(with_tags(client.search_logged_models, experiment_id, scope))

    def place(self, run: Run, model: KeptModel, run_id: str) -> str:
        """Log this run's model unless it is there already, and return its id."""
        for stored in self._outdated:
            if stored.source_run_id == run_id and stored.status == "READY":
                self._outdated.remove(stored)
                self._correct_address(stored)
                return stored.model_id
        return self._create(run, model, run_id)

    def _correct_address(self, stored: Any) -> None:
        """Keep the snippet right after the folder has moved."""
        note = stored.tags.get(tags.NOTE, "")
        line = f"mlflow.set_tracking_uri({without_password(self._client.tracking_uri)!r})"
        corrected = re.sub(r"(?m)^mlflow\.set_tracking_uri\(.*$", lambda _: line, note)
        if corrected != note:
            self._client.set_logged_model_tags(stored.model_id, {tags.NOTE: corrected})

    def discard_outdated(self, unfinished: Collection[str]) -> None:
        """Delete the models that no run has asked for.

        Those of `unfinished` methods stay until they have a successor, since a deleted model cannot
        be read.
        """
        for stored in self._outdated:
            if stored.tags["method"] not in unfinished:
                self._client.delete_logged_model(stored.model_id)

    def _create(self, run: Run, model: KeptModel, run_id: str) -> str:
        """Log a model, and return its id.

        Until it is finalised, which is last, a model counts as half written.
        """
        identity = {key: run.tags[key] for key in ("dataset", "method", "seed")}
        name = re.sub(r"[^\w-]", "_", "{dataset}-{method}-seed{seed}".format(**identity))
        marks = identity | {tags.OWNER: self._owner, "mlflow.user": user()}
        stored = self._client.create_logged_model(
            self._experiment_id, name, run_id, marks, run.params
        )
        with models.packaged(model, run_id, stored.model_id) as folder:
            self._client.log_model_artifacts(stored.model_id, folder)
            if Path(folder, models.EXAMPLE).exists():
                rows = "model.input_example"
            else:
                rows = "your_data_frame"
        address = without_password(self._client.tracking_uri)
        snippet = _SNIPPET.format(address=address, model_id=stored.model_id, rows=rows)
        described = {tags.NOTE: snippet}
        for old in self._outdated:
            if old.name == name:
                described |= {
                    k: v.replace(old.model_id, stored.model_id)
                    for k, v in added_tags(old.tags).items()
                }
        self._client.set_logged_model_tags(stored.model_id, described)
        self._client.finalize_logged_model(stored.model_id, "READY")
        return stored.model_id


# Make MLflow hold the runs that are wanted, once each. Only runs with this folder's owner tag are
# ever changed.
#
# A run that still shows the same fit is added to, and so keeps its id. Any other goes to MLflow's
# bin, and hands what people added to it to the run that replaces it.

_PARENT = "mlflow.parentRunId"


@dataclass(frozen=True)
class Synchroniser:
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
        """Make our runs in `scope` be the wanted ones with their children. Return the parents."""
        stored = defaultdict(list)
        for found in self.ours(scope):
            stored[our_name(found)].append(found)
        # The seeds of a method that is being refitted, or has failed, go to the bin before their
        # successors exist.
        binned: dict[str, Any] = {}
        for found in self.search({OWNER: self.owner, NO_SUCCESSOR: "true"} | scope, in_bin=True):
            binned.setdefault(our_name(found), found)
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
                    # The parent gets no link, or MLflow would credit its means to this model.
                    self._log_output(seed, model_id)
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
            pass_on_files(self.client, found, same.info.run_id)
        for found in namesakes:
            if found is not same:
                self.discard(found)
        return same

    def _create(self, run: Run, marks: dict[str, str], predecessors: list[Any]) -> Any:
        """Log a new run, with all that people added to its predecessors.

        Until its status is set, which is last, a run counts as half written.
        """
        added: dict[str, str] = {}
        name = run.title
        for found in predecessors:
            added |= added_tags(found.data.tags)
            if found.info.run_name not in (run.name, found.data.tags.get(TITLE)):
                name = found.info.run_name
        tags = (
            {"mlflow.user": user(), TITLE: run.title}
            | added
            | marks
            | run.tags
            | {DIGEST: run.digest}
        )
        tags |= colour_tag(run.tags, added) | _model_tag(run)
        stored = self.client.create_run(self.experiment_id, _milliseconds(run.started), tags, name)
        self._fill(stored, run)
        return stored

    def _update(self, stored: Any, run: Run, marks: dict[str, str]) -> None:
        from mlflow.entities import RunTag

        run_id = stored.info.run_id
        tags = marks | run.tags | {DIGEST: run.digest}
        tags |= colour_tag(run.tags, added_tags(stored.data.tags)) | _model_tag(run)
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
        params = [Param(key, value) for key, value in run.params.items() if key not in has.params]
        self.client.log_batch(run_id, metrics, params)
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
    # The seeds' runs say what was chosen, so another wording of that is no other fit.
    fixed = {key: value for key, value in run.params.items() if not value.startswith(CHOSEN)}
    return (
        has.tags.get(ATTEMPT, "") == run.attempt
        and all(has.params.get(key, value) == value for key, value in fixed.items())
        and all(has.metrics.get(key, value) == value for key, value in run.scores.items())
    )


def _model_tag(run: Run) -> dict[str, str]:
    """Return the tag by which MLflow's pages list a run's model, and give it a snippet."""
    return model_artifact_tag("model", run.started) if run.model and not run.children else {}


def _model_ids(stored: Any) -> list[str]:
    if stored.outputs:
        return [output.model_id for output in stored.outputs.model_outputs]
    return []


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
