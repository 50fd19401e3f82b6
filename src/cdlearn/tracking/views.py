"""Saved views of MLflow's table of runs. It loads only a hundred, so each view asks for few, and shows the scores."""

import json
from typing import Any

from cdlearn._files import write_text
from cdlearn.experiment.records import Experiment
from cdlearn.tracking import tags
from cdlearn.tracking.links import runs_page
from cdlearn.tracking.mirror import Mirror
from cdlearn.tracking.owner import LOCAL_OWNER

_DESCRIPTION = "mlflow.note.content"
_HEADING = "All methods on one data set:"


def save_views(mirror: Mirror, experiment: Experiment, stored_tags: dict[str, str]) -> None:
    design = experiment.design
    columns = [
        f"metrics.`{metric}`" for metric in dict.fromkeys([*design.main_metrics, "background_mae", "fit_seconds"])
    ]
    parents = f"tags.`{tags.KIND}` = 'method' AND tags.`{tags.OWNER}` = '{mirror.owner}'"
    shown: dict[str, Any] = {"selectedColumns": ["attributes.`Dataset`", *columns], "runsHiddenMode": "SHOW_ALL"}
    order = {
        "orderByKey": f"metrics.`{design.lead_metric}`",
        "orderByAsc": not design.higher_is_better[design.lead_metric],
    }
    views = {mirror.owner: shown | {"searchFilter": parents}} | {
        f"{mirror.owner}-{name}": shown | order | {"searchFilter": f"{parents} AND tags.dataset = '{name}'"}
        for name in design.datasets
    }
    wanted = {f"mlflow.sharedViewState.{key}": json.dumps(view) for key, view in views.items()}
    # On a server the description is everybody's, and anywhere a person may have written one.
    if mirror.owner == LOCAL_OWNER and stored_tags.get(_DESCRIPTION, _HEADING).startswith(_HEADING):
        links = [f"[{name}]({runs_page(mirror.experiment_id, f'{mirror.owner}-{name}')})" for name in design.datasets]
        wanted[_DESCRIPTION] = f"{_HEADING} {', '.join(links)}"
    for key, value in wanted.items() - stored_tags.items():
        mirror.client.set_experiment_tag(mirror.experiment_id, key, value)
    write_text(experiment.layout.link, runs_page(mirror.experiment_id, mirror.owner))
