"""Kept models as MLflow's logged models, which its Models tab lists.

Each belongs to the run of its seed.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from cdlearn.tracking import models, tags
from cdlearn.tracking.additions import added_tags
from cdlearn.tracking.owner import user
from cdlearn.tracking.runs import KeptModel, Run
from cdlearn.tracking.tags import with_tags

# MLflow's page of a logged model has no snippet of its own, so this is the model's description.
_SNIPPET = """In the folder of the experiment, or with `MLFLOW_TRACKING_URI` set to this address:

```python
import mlflow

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
                return stored.model_id
        return self._create(run, model, run_id)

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
        described = {tags.NOTE: _SNIPPET.format(model_id=stored.model_id, rows=rows)}
        for old in self._outdated:
            if old.name == name:
                described |= {
                    k: v.replace(old.model_id, stored.model_id)
                    for k, v in added_tags(old.tags).items()
                }
        self._client.set_logged_model_tags(stored.model_id, described)
        self._client.finalize_logged_model(stored.model_id, "READY")
        return stored.model_id
