"""What is compared with what.

It is known before there are any scores, and decides which tables there will be.
"""

from dataclasses import dataclass, field

from cdlearn.metrics import KNOWN_METRICS

SCORE_COLUMNS = ["dataset", "method", "seed", "metric", "value"]
SECONDS = "fit_seconds"  # stored beside the metrics
TESTS = {
    "bonferroni_dunn": "Bonferroni-Dunn",
    "nemenyi": "Nemenyi",
    "wilcoxon_holm": "Wilcoxon-Holm",
}
PAIRED_TESTS = {
    "corrected": (
        "Nadeau and Bengio's corrected paired t-test, which allows for overlapping training sets"
    ),
    "plain": (
        "the plain paired t-test that papers use, which ignores that training sets overlap and "
        "so finds too many differences"
    ),
}
METRIC_TITLES = {name: metric.title for name, metric in KNOWN_METRICS.items()} | {
    SECONDS: "Seconds"
}


@dataclass(frozen=True)
class Titles:
    """How ids are shown to readers. An id with no title stands for itself."""

    methods: dict[str, str] = field(default_factory=dict)
    datasets: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, str] = field(default_factory=METRIC_TITLES.copy)

    def method(self, method: str) -> str:
        """Return a method's title."""
        return self.methods.get(method, method)

    def dataset(self, dataset: str) -> str:
        """Return a data set's title."""
        return self.datasets.get(dataset, dataset)

    def metric(self, metric: str, higher_is_better: bool | None = None) -> str:
        """Return a metric's title, with an arrow to the better side if that is given."""
        return (
            self.metrics.get(metric, metric) + {None: "", True: " ↑", False: " ↓"}[higher_is_better]
        )

    def renamed(self, names: dict[str, str]) -> "Titles":
        """Return the titles with these in place of some, by id."""
        groups = self.methods, self.datasets, self.metrics
        return Titles(
            *({key: names.get(key, title) for key, title in group.items()} for group in groups)
        )

    @property
    def all(self) -> dict[str, str]:
        """The titles of methods, data sets and metrics together."""
        return self.metrics | self.datasets | self.methods


@dataclass(frozen=True)
class TableStyle:
    """The `tables` keys of conf/config.yaml."""

    digits: int | None = None
    datasets: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    metrics: list[str] = field(default_factory=list)
    short_names: dict[str, str] = field(default_factory=dict)
    latex_titles: dict[str, str] = field(default_factory=dict)
    bare: bool = False
    compact: bool = False


@dataclass(frozen=True, kw_only=True)
class Design:
    """The data sets, methods, metrics and tests of a comparison."""

    datasets: list[str]
    ranked: list[str]
    references: list[str]  # shown beside the ranked methods
    higher_is_better: dict[str, bool]  # for every metric to rank
    main_metrics: list[str]
    control: str
    test: str
    alpha: float
    reports_pairs: bool = False
    # With one, the tables mark and count the control's wins, ties and losses.
    paired_test: str | None = None
    folds: int | None = None
    titles: Titles = field(default_factory=Titles)
    style: TableStyle = field(default_factory=TableStyle)

    @property
    def methods(self) -> list[str]:
        """The ranked methods, and then the references."""
        return [*self.ranked, *self.references]

    @property
    def other_metrics(self) -> list[str]:
        """The metrics that are ranked, but have no column in the main table."""
        return [metric for metric in self.higher_is_better if metric not in self.main_metrics]

    @property
    def metrics(self) -> list[str]:
        """The main metrics, and then the others."""
        return [*self.main_metrics, *self.other_metrics]

    @property
    def lead_metric(self) -> str:
        """The metric to show where there is room for only one."""
        return "kl" if "kl" in self.main_metrics else self.main_metrics[0]

    @property
    def interval_test(self) -> str:
        """Paired intervals are given even where no test was asked for."""
        return self.paired_test or "corrected"

    @property
    def rivals(self) -> list[str]:
        """The methods that the control is tested against, on each data set."""
        if self.ranked:
            return [method for method in self.methods if method != self.control]
        return []

    def describe_splits(self, count: int) -> str:
        """Say in words what this many splits are, such as "2 × 10 folds"."""
        if not self.folds:
            return f"{count} seeds"
        if count == self.folds:
            return f"{self.folds} folds"
        return f"{count // self.folds} × {self.folds} folds"

    @property
    def can_test(self) -> bool:
        """Whether there are enough methods and data sets for a Friedman test."""
        return len(self.ranked) > 1 and len(self.datasets) > 1
