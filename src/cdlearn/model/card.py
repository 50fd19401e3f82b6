"""What there is to say of a model without running it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

import cdlearn
from cdlearn._utils.simplex import output_names
from cdlearn.errors import counted, listing
from cdlearn.features.schema import FeatureSchema, LabelSchema
from cdlearn.notes import Note, as_note, as_prose, warning
from cdlearn.selection.visibility import TrainingView


@dataclass(frozen=True)
class Origin:
    """How a model came about. `save_model` and files of formats 1 and 2 know none of it."""

    method: str | None = None  # its title
    seed: int | None = None
    n_rows: int | None = None
    n_anchors: int | None = None  # None if the method takes none
    findings: Sequence[Note] = ()  # what `fit` said of it
    version: str | None = None  # of cdlearn
    methods_paragraph: str = ""  # for a paper: its data, features, method and validation
    references: Sequence[str] = ()  # those that the paragraph cites
    n_on_table: int = 0  # the first findings are about the table, and may quote it
    keeps_names: bool = True  # whether texts, ids, raters' names or paths may be in the model

    @classmethod
    def of(
        cls, estimator: Any, view: TrainingView, seed: int, method: str | None = None
    ) -> "Origin":
        """Count the rows and anchors that an estimator saw."""
        if not estimator.abilities.takes_backgrounds:
            return cls(method, seed, len(view.X), version=cdlearn.__version__)
        seen = view.with_blank_rows()
        n_anchors = int(np.isfinite(seen.background).sum())
        return cls(method, seed, len(seen.X), n_anchors, version=cdlearn.__version__)

    def without_names(self) -> "Origin":
        """Return it with a count in place of the findings that may quote the table."""
        count = warning(
            "table-warnings",
            f"Its table was read with {counted(self.n_on_table, 'warning')}. "
            "`cdlearn inspect` on that table says more.",
        )
        findings = [count, *self.findings[self.n_on_table :]] if self.n_on_table else self.findings
        return replace(self, findings=findings, n_on_table=0, keeps_names=False)

    def to_mapping(self) -> dict[str, Any]:
        """Return the record as values that JSON can hold."""
        return vars(self) | {"findings": [note.to_mapping() for note in self.findings]}

    @classmethod
    def from_mapping(cls, stored: Mapping[str, Any]) -> "Origin":
        """Undo `to_mapping`."""
        return cls(**{**stored, "findings": list(map(as_note, stored.get("findings", ())))})


@dataclass(frozen=True)
class ModelCard:
    """A model's columns, units and origin."""

    estimator: str  # the name of its class
    n_features: int
    n_labels: int
    features: FeatureSchema
    labels: LabelSchema
    origin: Origin

    @property
    def method(self) -> str:
        """The method's title, or else its class."""
        return self.origin.method or self.estimator

    @property
    def output_names(self) -> list[str]:
        """The columns of a prediction: the labels, and then the background."""
        return output_names(self.labels.names, self.n_labels)

    @property
    def units(self) -> str:
        """What the labels are measured in, in words."""
        if self.labels.scale:
            return f"ratings from {self.labels.scale_in_words()}"
        return f"parts of {self.labels.whole:g}" if self.labels.whole else "shares"

    def facts(self) -> dict[str, Any]:
        """Return it all as values that JSON can hold."""
        return asdict(self.origin) | {
            "method": self.method,
            "estimator": self.estimator,
            "features": self.n_features,
            "labels": self.n_labels,
            "columns": self.features.input_names,
            "label_names": self.output_names[:-1],
            "scale": self.labels.scale,
            "label_scales": self.labels.label_scales,
            "whole": self.labels.whole,
            "id_column": self.features.id_column,
            "categories": self.features.categories,
            "encoded": [column._asdict() for column in self.features.raw_columns],
            "fills_gaps": self.features.fills_gaps,
            "reading": self.features.reading,
        }

    def in_words(self) -> str:
        """Return it all as a few aligned lines."""
        features = self.features
        origin = self.origin
        fitted_on = [counted(origin.n_rows, "row")] if origin.n_rows else []
        if origin.n_anchors is not None:
            fitted_on.append(counted(origin.n_anchors, "anchor"))
        if origin.seed is not None:
            fitted_on.append(f"seed {origin.seed}")
        lines = {
            "Method": self.method
            if self.method == self.estimator
            else f"{self.method} ({self.estimator})",
            "Fitted on": ", ".join(fitted_on),
            "Version": origin.version and f"cdlearn {origin.version}",
            "Labels": f"{listing(self.output_names[:-1], 20)}, as {self.units}",
            "Id": features.id_column,
            "Numbers": listing(features.numeric_names)
            if features.names
            else f"{self.n_features}, without names",
            "Categories": "; ".join(
                f"{name} ({listing(levels, 6)})" for name, levels in features.categories.items()
            ),
            "Embeddings": "; ".join(column.in_words() for column in features.raw_columns),
            "Gaps": "filled with the training rows' means" if features.fills_gaps else "",
            "Holds": "what it learned, which may be the training rows as numbers, and "
            + ("perhaps" if origin.keeps_names else "no")
            + " texts, ids, raters' names or paths",
        }
        facts = [f"{name:<11} {value}" for name, value in lines.items() if value]
        parts = [facts, as_prose(origin.findings), [origin.methods_paragraph], origin.references]
        return "\n\n".join(filter(None, map("\n".join, parts)))
