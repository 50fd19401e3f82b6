"""Every job of an experiment, each given only the settings that it depends on."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cdlearn._files import sha256
from cdlearn.errors import InputError
from cdlearn.layout import Layout
from cdlearn.pipeline.availability import files_of
from cdlearn.pipeline.config import Config
from cdlearn.pipeline.fingerprint import code_digest, digest, reached_from, target_modules
from cdlearn.pipeline.job import Job
from cdlearn.sources import RAW_FOLDER, pinned_sources

_NOT_ARGUMENTS = ("title", "sees", "append", "anchors")
_SWEPT = ("sja_c", "yeast_alpha")


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.layout = Layout(config["name"])
        self.jobs: dict[tuple[str, ...], Job] = {}
        self.receipt_of: dict[Path, Path] = {}
        fitted: list[Path] = []
        for dataset in config["datasets"]:
            self._add_data(dataset)
            predictions = [self._add_fit(dataset, method) for method in self._methods_on(dataset)]
            scoring = {key: config[key] for key in ("name", "methods", "references", "method", "protocol")}
            self._add("track", [dataset], {"config": scoring}, predictions, store=_store_digest())
            fitted += predictions
            if "audit" in config["sections"] and "cdl_ld" in config["method"] and dataset in _SWEPT:
                fitted.append(self._add_fit(dataset, "cdl_ld", rule="sweep"))
        self._add_reports(fitted)

    def job(self, rule: str, *wildcards: str) -> Job:
        return self.jobs[rule, *wildcards]

    def receipts(self) -> list[str]:
        return [str(job.receipt) for job in self.jobs.values()]

    def _methods_on(self, dataset: str) -> list[str]:
        if dataset in self.config["anchor_curve"]["datasets"]:
            return list(self.config["method"])
        return [*self.config["methods"], *self.config["references"]]

    def _add(
        self,
        rule: str,
        wildcards: list[str],
        settings: Config,
        inputs: list[Path],
        *modules: str,
        **digests: str,
    ) -> None:
        output = self._main_output(rule, *wildcards)
        digests["code"] = code_digest(f"cdlearn.pipeline.jobs.{rule}", *modules)
        libraries = ["mlflow", "mlflow.store.tracking.sqlalchemy_store"] if rule.startswith("track") else []
        if "cdlearn.methods._lightning" in reached_from(*modules):
            libraries.append("pytorch_lightning")
        # Needing the receipts too makes Snakemake rerun a job whose receipt was withdrawn.
        receipts = dict.fromkeys(self.receipt_of[path] for path in inputs if path in self.receipt_of)
        job = Job(self.layout.name, rule, wildcards, settings, digests, libraries, list(map(str, [*inputs, *receipts])))
        self.jobs[rule, *wildcards] = job
        if output is not None:
            self.receipt_of[output] = job.receipt

    def _main_output(self, rule: str, *wildcards: str) -> Path | None:
        layout = self.layout
        places: dict[str, Callable[..., Path]] = {
            "construct": layout.dataset,
            "split": layout.splits,
            "fit": layout.predictions,
            "sweep": layout.sweep,
            "track": layout.tracked,
            "score": lambda: layout.root / "scores.csv",
            "present": lambda: layout.root / "report.html",
        }
        return places[rule](*wildcards) if rule in places else None

    def _add_data(self, dataset: str) -> None:
        entry = self.config["dataset"][dataset]
        source = {key: value for key, value in entry.items() if key not in ("title", "split")}
        own = [Path(entry[key]) for key in ("file", "features") if key in entry]
        hashes = [*map(sha256, own), *(pinned_sources()[file].sha256 for file in files_of(entry))]
        builder = "cdlearn.datasets.own" if own else "cdlearn.datasets.catalogue"
        # Inputs are patterns to Snakemake, and a user's path may hold braces. Its digest does the same work.
        public = [RAW_FOLDER / file for file in files_of(entry)]
        self._add("construct", [dataset], {"source": source}, public, builder, data=digest(*map(str.encode, hashes)))
        settings = {"by": entry.get("split"), **{key: self.config[key] for key in ("seeds", "test_fraction")}}
        self._add("split", [dataset], settings, [self.layout.dataset(dataset)])

    def _add_fit(self, dataset: str, method: str, rule: str = "fit") -> Path:
        entry, inputs = (
            self.config["method"][method],
            [self.layout.dataset(dataset), self.layout.splits(dataset)],
        )
        own = method_settings(entry, dataset)
        settings = {
            "settings": own,
            "anchors": entry.get("anchors", self.config["protocol"]["anchors"]),
            "by_groups": self.config["dataset"][dataset].get("split") == "groups",
        }
        if rule == "sweep":
            self._add(rule, [dataset], {"settings": own}, inputs, *target_modules(own))
            return self.layout.sweep(dataset)
        digests = {"predictions": self._predictions_digest(dataset, method)} if "predictions" in own else {}
        self._add(rule, [dataset, method], settings, inputs, *target_modules(own), **digests)
        return self.layout.predictions(dataset, method)

    def _predictions_digest(self, dataset: str, method: str) -> str:
        folder = Path(self.config["method"][method]["predictions"])
        paths = [folder / dataset / f"seed{seed}.csv" for seed in range(self.config["seeds"])]
        if absent := [path for path in paths if not path.is_file()]:
            raise InputError(f"The method '{method}' has no predictions in {absent[0]}. See `cdlearn export --help`.")
        return digest(*(path.read_bytes() for path in paths))

    def _add_reports(self, fitted: list[Path]) -> None:
        root, picture = self.layout.root, self.config["showcase"]["picture"]
        scored = [root / "scores.csv", root / "experiment.json"]
        self._add("score", [], {"config": self.config}, fitted)
        assets = [
            *Path(__file__).parents[1].glob("reporting/assets/*"),
            *filter(None, [picture and Path(picture)]),
        ]
        self._add("present", [], {}, scored, assets=digest(*(path.read_bytes() for path in sorted(assets))))
        tracked = list(map(self.layout.tracked, self.config["datasets"]))
        self._add("track_summary", [], {}, [root / "report.html", *tracked], store=_store_digest())


def _store_digest() -> str:
    """A local store records absolute paths. A server's address may hold a password, so it is not shown."""
    return digest(os.environ.get("MLFLOW_TRACKING_URI", "").encode(), os.fsencode(Path.cwd()))


def method_settings(entry: Config, dataset: str) -> Config:
    """The class and its arguments, on this data set."""
    return {key: _for_dataset(value, dataset) for key, value in entry.items() if key not in _NOT_ARGUMENTS}


def _for_dataset(value: Any, dataset: str) -> Any:
    if isinstance(value, dict) and "by_dataset" in value and "tune" not in value:
        return value["by_dataset"].get(dataset, value["by_dataset"]["default"])
    return value
