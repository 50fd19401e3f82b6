"""An experiment as frozen records.

The composed configuration goes no further than `Experiment.from_config`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from cdlearn.comparison.design import METRIC_TITLES, Design, TableStyle, Titles
from cdlearn.conf import Entry
from cdlearn.datasets.public.downloads import obtain
from cdlearn.datasets.public.pins import RAW
from cdlearn.datasets.public.registry import KNOWN_DATASETS
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.protocols import Protocol, build_protocol
from cdlearn.experiment.studies import Study, studies_of, with_values
from cdlearn.metrics import OPTIONAL_METRICS, Metric
from cdlearn.training.criterion import UserMetric
from cdlearn.training.specification import (
    USUAL_RESOURCES,
    MethodSpec,
    Settings,
    job_resources,
)

_BLIND = (  # they never look at the features
    *(f"cdlearn.methods.references.{name}" for name in ("TrainMean", "Uniform", "Untrained")),
    "cdlearn.methods.enhancement.LogicalLabels",
)


def _without(entry: Entry, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}


@dataclass(frozen=True)
class Participant:
    """A method as it takes part in an experiment."""

    spec: MethodSpec
    protocol: Protocol  # the experiment's, with this method's own `anchors` and `append`
    sees: str  # what it is trained on, in words
    # The folder of those that were made elsewhere. Its spec then has no settings.
    predictions: Path | None
    resources: Mapping[str, int]  # those that it names
    damage: Mapping[str, float] = field(default_factory=dict)  # to its training data

    @classmethod
    def from_entry(cls, entry: Entry, protocol: Protocol) -> Self:
        """Make one from what a file of conf/method holds."""
        spec = MethodSpec.from_entry(entry, protocol.anchors)
        if not protocol.has_background:
            spec = replace(spec, anchors=0)
        own_protocol = replace(
            protocol, anchors=spec.anchors, append=entry.get("append", protocol.append)
        )
        folder = Path(entry["predictions"]) if "predictions" in entry else None
        inputs = "texts or pictures" if spec.takes_raw_items else "features"
        labels = "logical labels" if protocol.recovers else "label distributions"
        usually_sees = "exported by cdlearn; used elsewhere" if folder else f"{inputs} and {labels}"
        return cls(
            spec, own_protocol, entry.get("sees", usually_sees), folder, job_resources(entry)
        )

    def at(self, point: Settings) -> Self:
        """Return the method at one point of a sweep."""
        anchors = point.get("anchors", self.spec.anchors)
        settings = with_values(self.spec.settings, _without(point, "anchors"))
        spec = replace(self.spec, settings=settings, anchors=anchors)
        return replace(self, spec=spec, protocol=replace(self.protocol, anchors=anchors))

    @property
    def needs_features(self) -> bool:
        """Whether texts or pictures must be encoded for it."""
        return not (self.spec.takes_raw_items or self.spec.settings.get("_target_") in _BLIND)

    def settings_on(self, dataset: str) -> Settings:
        """Return its `_target_` and arguments on this data set."""
        return self.spec.on_dataset(dataset).settings

    def resources_on(self, dataset: str) -> dict[str, int]:
        """Return what a cluster is asked for: megabytes, minutes and GPUs."""
        needs_gpu = self.settings_on(dataset).get("accelerator") == "gpu"
        return USUAL_RESOURCES | {"gpu": int(needs_gpu)} | dict(self.resources)

    def may_use_gpu(self, dataset: str) -> bool:
        """Tell whether its job must be able to see a card."""
        return self.resources_on(dataset)["gpu"] > 0 or _names_a_gpu(self.settings_on(dataset))

    def prediction_files(self, dataset: str, n_splits: int) -> list[Path]:
        """Return the files that hold its predictions, if those were made elsewhere."""
        if self.predictions is None:
            return []
        return [self.predictions / dataset / f"seed{seed}.csv" for seed in range(n_splits)]


def _names_a_gpu(settings: Any) -> bool:
    """Tell whether the settings ask for a GPU at any depth."""
    if isinstance(settings, Mapping):
        return settings.get("accelerator", "cpu") != "cpu" or _names_a_gpu(list(settings.values()))
    return isinstance(settings, list) and any(map(_names_a_gpu, settings))


@dataclass(frozen=True)
class DatasetSource:
    """Where one of an experiment's data sets comes from, and how it is split."""

    title: str
    split: str | None
    known: str | None  # the id of a public or built-in set
    reading: Settings  # otherwise, the arguments of `datasets.read`
    encoder: str | None = None  # in place of the usual one

    @classmethod
    def from_entry(cls, entry: Entry) -> Self:
        """Make one from what a file of conf/dataset holds."""
        reading = _without(entry, "title", "split", "known", "encoder")
        return cls(
            entry["title"], entry.get("split"), entry.get("known"), reading, entry.get("encoder")
        )

    @property
    def needs_encoding(self) -> bool:
        """Whether it has texts or pictures."""
        if self.known:
            return KNOWN_DATASETS[self.known].needs_encoding
        return bool({"text", "image"} & set(self.reading))

    @property
    def builder(self) -> str:
        """The function that builds it, as module:function."""
        if self.known:
            return f"cdlearn.datasets.{KNOWN_DATASETS[self.known].builder}"
        return "cdlearn.datasets.own.reading:read_unencoded"

    def load(self, **encoding: Any) -> Any:
        """Build the `Dataset` in memory, outside the workflow."""
        from cdlearn import datasets

        if self.known:
            return datasets.load(self.known, encoder=self.encoder, **encoding)
        return datasets.read(**encoding | dict(self.reading), encoder=self.encoder)

    def build(self) -> Any:
        """Build the `Dataset` in memory, with any texts or pictures left as they are."""
        return resolve_name(self.builder)(*map(obtain, self.public_files), **self.reading)

    @property
    def public_files(self) -> list[Path]:
        """The pinned files that it is built from."""
        if self.known:
            return [RAW / file for file in KNOWN_DATASETS[self.known].files]
        return []

    @property
    def user_files(self) -> list[Path]:
        """The user's files that it is read from."""
        return [
            Path(self.reading[key])
            for key in ("file", "features", "anchors")
            if key in self.reading
        ]


@dataclass(frozen=True)
class Showcase:
    """The data set and the methods whose single predictions are drawn."""

    dataset: str
    methods: list[str]
    picture: str | None


@dataclass(frozen=True)
class Convergence:
    """The methods whose training curves are drawn, and on which data sets."""

    methods: list[str] = field(default_factory=list)
    datasets: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Experiment:
    """All the settings of one experiment."""

    name: str
    title: str
    about: str
    datasets: Mapping[str, DatasetSource]
    missing: list[str]  # the titles of data sets that could not be had
    methods: dict[str, Participant]  # the design's, and those of the anchor curve and the studies
    metrics: Mapping[str, Metric]
    protocol: Protocol
    design: Design
    seeds: int
    test_fraction: float
    showcase: Showcase
    anchor_curve: Study  # of methods that differ in their number of anchors
    sections: list[str]
    studies: Mapping[str, Study]
    convergence: Convergence
    reuses_published: bool
    keep_models: str  # none, first or all
    tuning_budget: int | None
    accelerator: str
    has_usual_splits: bool  # and not a protocol's own

    @classmethod
    def from_config(cls, config: Entry, runs_users_code: bool = True) -> Self:
        """Make one from what `compose` returns, which is also what results store.

        Without `runs_users_code`, a protocol of the user's is known only by its stored traits.
        """
        protocol = build_protocol(
            config["protocol"], None if runs_users_code else config.get("protocol_traits")
        )
        datasets = {
            name: DatasetSource.from_entry(config["dataset"][name]) for name in config["datasets"]
        }
        methods = {
            name: Participant.from_entry(entry, protocol)
            for name, entry in config["method"].items()
        }
        statistics = config["statistics"]
        metrics = protocol.metrics | {
            name: OPTIONAL_METRICS[name]
            for name in statistics["metrics"]
            if name in OPTIONAL_METRICS
        }
        # A user's own metric wins over an optional one of the same id.
        metrics |= {name: _metric(name, entry) for name, entry in config.get("metric", {}).items()}
        style = TableStyle(**config.get("tables", {}))
        design = Design(
            datasets=config["datasets"],
            ranked=config["methods"],
            references=config["references"],
            higher_is_better={name: metric.higher_is_better for name, metric in metrics.items()},
            main_metrics=statistics["metrics"],
            control=statistics["control"],
            test=statistics["test"],
            alpha=statistics["alpha"],
            reports_pairs=protocol.reports_pairs,
            paired_test=statistics.get("paired_test") or protocol.paired_test,
            folds=config.get("folds"),
            titles=Titles(
                {name: method.spec.title for name, method in methods.items()},
                {name: source.title for name, source in datasets.items()},
                METRIC_TITLES | {name: metric.title for name, metric in metrics.items()},
            ).renamed(style.short_names),
            style=style,
        )
        wished = Showcase(**config["showcase"])
        showcase = Showcase(
            wished.dataset if wished.dataset in datasets else design.datasets[0],
            [method for method in wished.methods if method in design.methods]
            or [design.methods[0]],
            wished.picture,
        )
        plain = ("name", "title", "about", "missing", "seeds", "test_fraction", "sections")
        return cls(
            datasets=datasets,
            methods=methods,
            metrics=metrics,
            protocol=protocol,
            design=design,
            showcase=showcase,
            anchor_curve=Study.of_methods(**config["anchor_curve"]),
            studies=studies_of(config),
            convergence=Convergence(**config.get("convergence", {})),
            reuses_published=config.get("reuse") == "published",
            keep_models=config.get("keep_models", "none"),
            tuning_budget=config.get("tuning_budget"),
            accelerator=config["accelerator"],
            has_usual_splits=config.get("protocol_traits", {}).get("has_usual_splits", True),
            **{key: config[key] for key in plain},
        )

    @property
    def layout(self) -> Layout:
        """Where its files lie."""
        return Layout(self.name)

    @property
    def n_splits(self) -> int:
        """How many splits each data set has."""
        return self.seeds * (self.design.folds or 1)

    @property
    def user_metrics(self) -> list[UserMetric]:
        """The metrics that come from conf/metric."""
        return [
            metric.function
            for metric in self.metrics.values()
            if isinstance(metric.function, UserMetric)
        ]

    def methods_on(self, dataset: str) -> list[str]:
        """Return the methods that are fitted on this data set, with the anchor curve's."""
        curve = self.anchor_curve.ids if dataset in self.anchor_curve.datasets else []
        return list(dict.fromkeys([*self.design.methods, *curve]))

    def is_encoded(self, dataset: str) -> bool:
        """Tell whether a data set has texts or pictures, and some method needs features of them."""
        methods = (self.methods | self.variants).values()
        return self.datasets[dataset].needs_encoding and any(one.needs_features for one in methods)

    @property
    def variants(self) -> dict[str, Participant]:
        """The methods of the studies, by their ids."""
        return self.variants_of(self.studies.values())

    def variants_of(self, studies: Iterable[Study]) -> dict[str, Participant]:
        """Return the methods of any studies, by their ids."""
        return {
            variant.id: replace(
                self.methods[variant.method].at(variant.changes), damage=variant.damage
            )
            for study in studies
            for variant in study.variants
        }

    def tracked_methods(self, dataset: str | None = None) -> list[str]:
        """Return the methods and variants that get runs in MLflow, on one data set or on any."""
        studies = [study for study in self.studies.values() if dataset in (None, *study.datasets)]
        variants = [name for study in studies for name in study.ids]
        return list(dict.fromkeys([*self.design.methods, *variants]))


def _metric(name: str, entry: Entry) -> Metric:
    function = UserMetric(name, _without(entry, "title", "higher_is_better"))
    return Metric(function, entry.get("title", name), entry["higher_is_better"])
