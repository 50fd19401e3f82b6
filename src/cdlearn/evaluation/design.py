"""What is compared with what. It is known before there are any scores, and decides which tables there will be."""

from dataclasses import dataclass, field

from cdlearn.evaluation.scoring import SECONDS
from cdlearn.metrics import METRICS

TESTS = {"bonferroni_dunn": "Bonferroni-Dunn", "nemenyi": "Nemenyi", "wilcoxon_holm": "Wilcoxon-Holm"}
METRIC_TITLES = {name: metric.title for name, metric in METRICS.items()} | {SECONDS: "Seconds"}


@dataclass(frozen=True)
class Titles:
    """How ids are shown to readers. An id with no title stands for itself."""

    methods: dict[str, str] = field(default_factory=dict)
    datasets: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, str] = field(default_factory=METRIC_TITLES.copy)

    def method(self, method: str) -> str:
        return self.methods.get(method, method)

    def dataset(self, dataset: str) -> str:
        return self.datasets.get(dataset, dataset)

    def metric(self, metric: str, higher_is_better: bool | None = None) -> str:
        return self.metrics.get(metric, metric) + {None: "", True: " ↑", False: " ↓"}[higher_is_better]

    def renamed(self, names: dict[str, str]) -> "Titles":
        groups = self.methods, self.datasets, self.metrics
        return Titles(*({key: names.get(key, title) for key, title in group.items()} for group in groups))

    @property
    def all(self) -> dict[str, str]:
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


@dataclass(frozen=True, kw_only=True)
class Design:
    datasets: list[str]
    ranked: list[str]
    references: list[str]  # shown beside the ranked methods
    higher_is_better: dict[str, bool]  # for every metric to rank
    main_metrics: list[str]
    control: str
    test: str
    alpha: float
    reports_pairs: bool = False
    titles: Titles = field(default_factory=Titles)
    style: TableStyle = field(default_factory=TableStyle)

    @property
    def methods(self) -> list[str]:
        return [*self.ranked, *self.references]

    @property
    def other_metrics(self) -> list[str]:
        return [metric for metric in self.higher_is_better if metric not in self.main_metrics]

    @property
    def metrics(self) -> list[str]:
        return [*self.main_metrics, *self.other_metrics]

    @property
    def lead_metric(self) -> str:
        """For where there is room for one only."""
        return "kl" if "kl" in self.main_metrics else self.main_metrics[0]

    @property
    def can_test(self) -> bool:
        return len(self.ranked) > 1 and len(self.datasets) > 1
