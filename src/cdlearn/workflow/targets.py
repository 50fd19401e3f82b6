"""Which files an experiment has, and which of them each table or figure reads."""

from pathlib import Path

from cdlearn.experiment.records import Experiment
from cdlearn.layout import exhibit_files
from cdlearn.reporting import catalogue
from cdlearn.reporting.catalogue import Exhibit, Reads
from cdlearn.reproduction.catalogue import (
    audit_sections,
    inferred_datasets,
    printed_sections,
    regenerated_sections,
    swept_datasets,
)


class Targets:
    def __init__(self, experiment: Experiment) -> None:
        self.layout = layout = experiment.layout
        self.sections = catalogue.joined(
            regenerated_sections(experiment),
            catalogue.opening_sections(),
            audit_sections(experiment),
            catalogue.comparison_sections(experiment.design),
            catalogue.background_sections(experiment),
            printed_sections(experiment),
            catalogue.closing_sections(experiment),
        )
        self.exhibits = {(item.kind, item.name): item for items in self.sections.values() for item in items}
        self.all_tables = layout.root / "tables/all_tables.tex"

        datasets = list(experiment.datasets)
        self.data = [path for name in datasets for path in (layout.dataset(name), layout.splits(name))]
        self.predictions = {
            name: [layout.predictions(name, method) for method in experiment.methods_on(name)] for name in datasets
        }
        self.fits = [path for paths in self.predictions.values() for path in paths]
        self.sweeps = [layout.sweep(name) for name in swept_datasets(experiment)]
        self.decay_searches = [layout.decay_search(name) for name in inferred_datasets(experiment)]
        self.inferred = (
            [layout.inferred_scores, layout.inferred_cells, layout.rank_variants] if self.decay_searches else []
        )
        self.comparison = [layout.experiment, layout.scores, layout.ranks]
        self.fragments = [layout.fragment(kind, name) for kind, name in self.exhibits]
        exhibits = [path for kind, name in self.exhibits for path in exhibit_files(layout.root, kind, name)]
        self.for_readers = [layout.report, layout.scores, layout.experiment, self.all_tables, *exhibits]
        if self.inferred:
            self.for_readers.append(layout.inferred_scores)
        self.tracked_fits = [layout.tracked(name) for name in datasets]

    def inputs_of(self, exhibit: Exhibit) -> list[Path]:
        read: dict[Reads, list[Path]] = {
            Reads.NOTHING: [],
            Reads.DATA: self.data,
            Reads.FITS: [*self.data, *self.fits],
            Reads.SWEEPS: [*self.data, *self.sweeps],
            Reads.SCORES: [self.layout.experiment, self.layout.scores],
            Reads.RANKS: self.comparison,
            Reads.INFERRED: [self.layout.experiment, *self.inferred],
        }
        return read[exhibit.reads]

    @property
    def results(self) -> list[Path]:
        """What a whole run leaves for people, and what it was computed from."""
        trained = [*self.fits, *self.sweeps, *self.decay_searches]
        return [*self.for_readers, self.layout.ranks, self.layout.headline, *self.inferred, *trained]

    @property
    def outputs(self) -> list[Path]:
        """All that the rules write, but for raw files and logs."""
        steps = [self.layout.settings, *self.data, *self.fragments, *self.tracked_fits, self.layout.tracked()]
        return [*self.results, *steps]
