"""Which files an experiment has, and which of them each table or figure reads."""

from itertools import chain, product
from pathlib import Path

from cdlearn._utils.files import exhibit_files
from cdlearn.benchmark.contents import sections_of
from cdlearn.comparison.contents import Exhibit, Reads
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.settings import Experiment
from cdlearn.experiment.studies import Study
from cdlearn.paper.design import audit_sweeps, inferred_datasets


class Targets:
    """The paths of all that an experiment's rules read and write."""

    def __init__(self, experiment: Experiment, layout: Layout | None = None) -> None:
        """`layout` is that of a copy, such as an unpacked archive."""
        self.layout = layout = layout or experiment.layout
        self.sections = sections_of(experiment)
        self.exhibits = {
            (item.kind, item.name): item for items in self.sections.values() for item in items
        }
        self.all_tables = layout.root / "tables/all_tables.tex"

        datasets = list(experiment.datasets)
        self.data = [
            path for name in datasets for path in (layout.dataset(name), layout.splits(name))
        ]
        self.unencoded = [
            layout.unencoded(name) for name in datasets if experiment.is_encoded(name)
        ]
        self.fits = [
            layout.predictions(name, method)
            for name in datasets
            for method in experiment.methods_on(name)
        ]
        self.study_fits = {name: self._fits_of(study) for name, study in experiment.studies.items()}
        self.study_scores = [layout.study_scores(name) for name in experiment.studies]
        audits = audit_sweeps(experiment)
        self.audit_sweeps = list(chain.from_iterable(map(self._fits_of, audits)))
        audited = experiment.variants_of(audits)
        self.methods = experiment.methods | experiment.variants | audited
        kept = {"none": 0, "first": 1, "all": experiment.n_splits}[experiment.keep_models]
        self.models_kept = dict.fromkeys(self.methods, kept)
        # The audit measures the generalisation gap on every seed's model.
        self.models_kept |= dict.fromkeys(audited, experiment.n_splits)
        self.decay_searches = [layout.decay_search(name) for name in inferred_datasets(experiment)]
        self.inferred = []
        if self.decay_searches:
            self.inferred = [layout.inferred_scores, layout.inferred_cells, layout.rank_variants]
        self.comparison = [layout.experiment, layout.scores, layout.ranks]
        self.fragments = [layout.fragment(kind, name) for kind, name in self.exhibits]
        exhibits = [
            path for kind, name in self.exhibits for path in exhibit_files(layout.root, kind, name)
        ]
        self.section = []
        design = experiment.design
        if design.rivals and (design.paired_test or experiment.protocol.recovers):
            self.section = [layout.section, layout.appendix, layout.bibliography]
        self.for_readers = [
            layout.report,
            layout.scores,
            layout.experiment,
            self.all_tables,
            *self.section,
            *self.study_scores,
            *exhibits,
        ]
        if self.inferred:
            self.for_readers.append(layout.inferred_scores)
        self.tracked_fits = [layout.tracked(name) for name in datasets]

    def _fits_of(self, study: Study) -> list[Path]:
        return [self.layout.predictions(*fit) for fit in product(study.datasets, study.ids)]

    def inputs_of(self, exhibit: Exhibit) -> list[Path]:
        """Return the files that a table or figure is made from."""
        if exhibit.reads is Reads.STUDY:
            return [self.layout.study_scores(exhibit.arguments[0])]
        read: dict[Reads, list[Path]] = {
            Reads.NOTHING: [],
            Reads.DATA: self.data,
            Reads.FITS: [*self.data, *self.fits],
            Reads.AUDIT_SWEEPS: [*self.data, *self.audit_sweeps],
            Reads.SCORES: [self.layout.experiment, self.layout.scores],
            Reads.RANKS: self.comparison,
            Reads.INFERRED: [self.layout.experiment, *self.inferred],
        }
        return read[exhibit.reads]

    @property
    def trained(self) -> list[Path]:
        """The outputs of all jobs that train."""
        fits = chain(self.fits, *self.study_fits.values(), self.audit_sweeps, self.decay_searches)
        return list(dict.fromkeys(fits))

    @property
    def results(self) -> list[Path]:
        """What a whole run leaves for people, and what it was computed from."""
        return [
            *self.for_readers,
            self.layout.ranks,
            self.layout.trials,
            self.layout.headline,
            *self.inferred,
            *self.trained,
        ]

    @property
    def outputs(self) -> list[Path]:
        """All that the rules write, but for raw files and logs."""
        steps = [
            self.layout.settings,
            *self.data,
            *self.fragments,
            *self.tracked_fits,
            self.layout.tracked(),
        ]
        return [*self.results, *self.unencoded, *steps]
