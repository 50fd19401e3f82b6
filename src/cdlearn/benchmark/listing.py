"""`cdlearn list`: the ids that an experiment can name, with the user's own among them."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd
import yaml

from cdlearn import conf
from cdlearn._utils.markers import find_marked
from cdlearn.benchmark.targets import Targets
from cdlearn.datasets.public.registry import KNOWN_DATASETS
from cdlearn.errors import InputError, suggestion
from cdlearn.experiment.compose import compose
from cdlearn.experiment.settings import Experiment
from cdlearn.metrics import KNOWN_METRICS
from cdlearn.render.table import Table

Rows = Iterator[list[str]]  # the header comes first


def what_there_is(kind: str | None, overrides: Sequence[str]) -> str:
    """Return the list of one kind as text or, with no kind, all lists but that of the tables."""
    if kind == "tables":
        return _as_text("Tables and figures, as targets of `cdlearn run`", _tables(overrides))
    if kind is not None and kind not in _LISTS:
        raise InputError(f"There is no list of '{kind}'. {suggestion(kind, [*_LISTS, 'tables'])}")
    if overrides:
        raise InputError("Only `cdlearn list tables` takes settings.")
    return "\n".join(
        _as_text(name.capitalize(), _LISTS[name]()) for name in ([kind] if kind else _LISTS)
    )


def _as_text(title: str, lines: Rows) -> str:
    header, *rows = lines
    return Table(title, "", pd.DataFrame(), header, rows, len(header)).text()


def _methods() -> Rows:
    yield ["Id", "Title", "Class", "Tuned"]
    entries = conf.read_entries("method")
    for name in sorted(entries):
        try:
            entry = conf.method_entry(name, entries)
        except InputError:
            yield [name, "(its file has a fault)", "", ""]
            continue
        source = entry.get("_target_") or f"predictions in {entry['predictions']}"
        yield [name, str(entry["title"]), str(source), ", ".join(find_marked(entry, "tune"))]


def _datasets() -> Rows:
    yield ["Id", "Title", "From"]
    own = conf.read_entries("dataset")
    for name, dataset in KNOWN_DATASETS.items():
        if not {"file", "like"} & set(own.get(name, {})):
            yield [name, dataset.title, "public files" if dataset.files else "built in"]
    for name, entry in own.items():
        if source := entry.get("file") or entry.get("like"):
            yield [name, str(entry.get("title", name)), str(source)]


def _metrics() -> Rows:
    yield ["Id", "Title", "Better", "Remark"]
    own = conf.read_entries("metric")
    for name, metric in KNOWN_METRICS.items():
        if name not in own:
            remark = "needs a background" if metric.needs_background else ""
            yield [name, metric.title, "higher" if metric.higher_is_better else "lower", remark]
    for name, entry in own.items():
        better = "higher" if entry.get("higher_is_better") else "lower"
        yield [name, str(entry.get("title", name)), better, str(entry.get("_target_", ""))]


def _experiments() -> Rows:
    yield ["Id", "Title"]
    paths = {
        path.stem: path
        for folder in conf.conf_folders()
        for path in folder.glob("experiment/*.yaml")
    }
    for name, path in sorted(paths.items()):
        try:
            yield [name, str(yaml.safe_load(path.read_bytes()).get("title", ""))]
        except (yaml.YAMLError, AttributeError):
            yield [name, "(its file has a fault)"]


def _tables(overrides: Sequence[str]) -> Rows:
    yield ["Part", "Target"]
    targets = Targets(Experiment.from_config(compose(overrides)))
    for title, exhibits in targets.sections.items():
        for item in exhibits:
            file = f"{item.name}.{'tex' if item.kind == 'table' else 'png'}"
            yield [title, str(targets.layout.root / f"{item.kind}s" / file)]
    for path in [targets.layout.report, *targets.section]:
        yield ["All of them", str(path)]


_LISTS: dict[str, Callable[[], Rows]] = {
    "methods": _methods,
    "datasets": _datasets,
    "metrics": _metrics,
    "experiments": _experiments,
}
