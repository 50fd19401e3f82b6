"""Saved views of MLflow's table of runs.

It loads only a hundred, so each view asks for few, and shows the scores.
"""

from collections.abc import Iterator
from typing import Any

from cdlearn._utils.compat import saved_view_tag
from cdlearn._utils.escaping import markdown
from cdlearn._utils.files import write_text
from cdlearn.experiment.settings import Experiment
from cdlearn.tracking import tags
from cdlearn.tracking.store import LOCAL_OWNER, runs_page, user
from cdlearn.tracking.synchroniser import Synchroniser

_RUN_NAME = "attributes.`Run Name`"
_OPENINGS = ("[The report](", "All methods on ")  # of the descriptions that we have written


def save_views(synchroniser: Synchroniser, experiment: Experiment, stored: Any) -> None:
    """Store the experiment's views and description.

    `stored` is MLflow's record of the experiment.
    """
    whose = "" if synchroniser.owner == LOCAL_OWNER else f" ({user()}, {synchroniser.owner[:4]})"
    wanted = {}
    # On a server the description is everybody's, and anywhere a person may have written one.
    is_ours = stored.tags.get(tags.NOTE, _OPENINGS[0]).startswith(_OPENINGS)
    if synchroniser.owner == LOCAL_OWNER and is_ours:
        wanted[tags.NOTE] = _description(synchroniser, experiment)
    for place, (key, title, view) in enumerate(_views(experiment, synchroniser.owner)):
        created_at = (stored.creation_time or 0) - place  # the menu lists the newest first
        wanted |= saved_view_tag(key, title + whose, created_at, view)
    for key, value in wanted.items() - stored.tags.items():
        synchroniser.client.set_experiment_tag(synchroniser.experiment_id, key, value)
    write_text(experiment.layout.link, runs_page(synchroniser.experiment_id, synchroniser.owner))


def _description(synchroniser: Synchroniser, experiment: Experiment) -> str:
    def link(text: str, view: str, more: str = "") -> str:
        return f"[{text}]({runs_page(synchroniser.experiment_id, synchroniser.owner + view)}{more})"

    titles = experiment.design.titles
    datasets = ", ".join(
        link(markdown(titles.dataset(name)), f"-{name}") for name in experiment.datasets
    )
    curves = link(markdown(_of_curves(experiment)), ".curves", "&compareRunsMode=CHART")
    charts = f" {curves}." if experiment.protocol.has_background else ""
    return f"{link('The report', '.summary')}.{charts} All methods on {datasets}."


def _of_curves(experiment: Experiment) -> str:
    dataset = experiment.design.titles.dataset(experiment.showcase.dataset)
    return f"Mean background by epoch on {dataset}"[:100]


def _views(experiment: Experiment, owner: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    design = experiment.design
    lead = design.lead_metric
    scores = [
        f"metrics.`{name}`"
        for name in dict.fromkeys([lead, *design.main_metrics, "background_mae", "fit_seconds"])
    ]
    columns = [scores[0], f"tags.`{tags.ROLE}`", *scores[1:]]
    shown = {
        "selectedColumns": columns,
        "columnOrder": [_RUN_NAME, *columns],
        "columnWidths": {_RUN_NAME: 250} | dict.fromkeys(columns, 120),
        "runsHiddenMode": "SHOW_ALL",
    }
    best_first = {
        "orderByKey": f"metrics.`{lead}`",
        "orderByAsc": not design.higher_is_better[lead],
    }

    def ours(kind: str) -> str:
        return f"tags.`{tags.KIND}` = '{kind}' AND tags.`{tags.OWNER}` = '{owner}'"

    yield owner, "All data sets", shown | {"searchFilter": ours("method")}
    for name in design.datasets:
        on_this_set = {"searchFilter": f"tags.dataset = '{name}' AND {ours('method')}"}
        yield f"{owner}-{name}", design.titles.dataset(name)[:100], shown | best_first | on_this_set
    # A method has one colour, so a chart of several data sets could not be read.
    on_one_set = f"tags.dataset = '{experiment.showcase.dataset}' AND {ours('method')}"
    curves = {
        "searchFilter": f"metrics.mean_background > 0 AND {on_one_set}",
        "chartsSearchFilter": "mean_background",
        # By default a chart gets a third of the room that the list of runs leaves.
        "runListHidden": True,
        "compareRunCharts": [],
        "compareRunSections": [
            {"uuid": "curves", "name": "Model metrics", "display": True, "columns": 1}
        ],
    }
    yield f"{owner}.curves", _of_curves(experiment), shown | curves
    yield f"{owner}.summary", "Report, tables and figures", {"searchFilter": ours("summary")}
