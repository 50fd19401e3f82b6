"""How ids are shown to readers."""

from dataclasses import dataclass

from cdlearn.evaluation.comparison import Comparison

METRIC_TITLES = {
    "chebyshev": "Chebyshev",
    "clark": "Clark",
    "kl": "KL",
    "cosine": "Cosine",
    "canberra": "Canberra",
    "intersection": "Intersection",
    "background_mae": "Background error",
    "background_spearman": "Background Spearman",
    "fit_seconds": "Seconds",
}


def metric_title(metric: str, higher_is_better: bool | None = None) -> str:
    return METRIC_TITLES.get(metric, metric) + {None: "", True: " ↑", False: " ↓"}[higher_is_better]


@dataclass(frozen=True)
class Names:
    methods: dict[str, str]
    datasets: dict[str, str]

    @classmethod
    def of(cls, comparison: Comparison) -> "Names":
        return cls(comparison.method_titles, comparison.dataset_titles)

    def method(self, method: str) -> str:
        return self.methods.get(method, method)

    def dataset(self, dataset: str) -> str:
        return self.datasets.get(dataset, dataset)

    @property
    def all(self) -> dict[str, str]:
        return METRIC_TITLES | self.datasets | self.methods
