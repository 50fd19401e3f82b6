"""Every table and figure: its name, the function that makes it, and what that function reads.

The Snakefile imports this to know its targets, so functions are named here and imported only when they are called.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from pkgutil import resolve_name
from typing import Any

from cdlearn.evaluation.design import TESTS, Design
from cdlearn.experiment.records import Experiment
from cdlearn.reporting.escaping import file_name


class Reads(Enum):
    """A function that reads RANKS is given a `Comparison`, and one that reads other files the `Results`."""

    NOTHING = auto()
    DATA = auto()
    FITS = auto()
    SWEEP = auto()
    AUDIT_SWEEPS = auto()
    SCORES = auto()
    RANKS = auto()
    INFERRED = auto()


@dataclass(frozen=True)
class Exhibit:
    kind: str  # table or figure
    name: str
    function: str  # module:function, within cdlearn
    reads: Reads = Reads.RANKS
    arguments: tuple[str, ...] = ()
    when: object = field(default=True, compare=False)  # it is left out unless this holds

    @property
    def module(self) -> str:
        return f"cdlearn.{self.function.partition(':')[0]}"

    def make(self, subject: object) -> Any:
        function = resolve_name(f"cdlearn.{self.function}")
        return function(*self.arguments) if self.reads is Reads.NOTHING else function(subject, *self.arguments)


table, figure = partial(Exhibit, "table"), partial(Exhibit, "figure")
Sections = dict[str, list[Exhibit]]


def joined(*parts: Sections) -> Sections:
    """Sections of one title are merged. Exhibits that do not apply, and sections left empty, are dropped."""
    sections: Sections = {}
    for part in parts:
        for title, exhibits in part.items():
            sections.setdefault(title, []).extend(exhibit for exhibit in exhibits if exhibit.when)
    return {title: exhibits for title, exhibits in sections.items() if exhibits}


def file_stems(design: Design) -> dict[str, str]:
    """For each main metric, a name for files that no other has."""
    stems = list(map(file_name, design.main_metrics))
    return {
        metric: f"{stem}_{place}" if stems.count(stem) > 1 else stem
        for place, (stem, metric) in enumerate(zip(stems, design.main_metrics, strict=True), 1)
    }


def comparison_sections(design: Design) -> Sections:
    """What any comparison gets, whether from an experiment or from a user's table of scores."""
    stems = file_stems(design).items()
    counts_wins = design.paired_test and design.rivals
    tests = sorted(TESTS, key=lambda test: test != design.test)
    significance = [
        table("friedman", "reporting.significance:friedman"),
        *(figure(f"cd_{stem}", "reporting.diagrams:diagram", arguments=(metric,)) for metric, stem in stems),
        *(table(test, "reporting.significance:post_hoc", arguments=(test,)) for test in tests),
    ]
    has_pairs = design.ranked and len(design.methods) > 1 and (design.reports_pairs or not design.can_test)
    return {
        "Ranks": [
            table("average_ranks", "reporting.score_tables:average_ranks", when=design.ranked),
            figure("average_ranks", "reporting.diagrams:average_ranks", when=design.ranked),
            table("win_tie_loss", "reporting.wins:win_tie_loss", when=counts_wins),
        ],
        "Scores": [
            table("results", "reporting.score_tables:main_scores"),
            table("more_results", "reporting.score_tables:other_scores", when=design.other_metrics),
            *(
                table(f"results_{stem}", "reporting.wins:one_metric", arguments=(m,), when=counts_wins)
                for m, stem in stems
            ),
        ],
        "Significance": significance if design.can_test else [],
        "Paired differences": [
            figure("paired_differences", "reporting.diagrams:paired_differences", when=has_pairs),
            table("paired_differences", "reporting.significance:paired_differences", when=has_pairs),
        ],
    }


def opening_sections(experiment: Experiment) -> Sections:
    methods = experiment.design.methods
    shows_gain = "gain" in experiment.sections and "train_mean" in methods and len(methods) > 1
    return {
        "Gain": [
            figure("gain", "reporting.gain:figure", when=shows_gain),
            table("gain", "reporting.gain:table", when=shows_gain),
        ],
        "Sweep": [
            figure("sweep", "reporting.sweep:figure", Reads.SWEEP, when=experiment.sweep),
            table("sweep", "reporting.sweep:table", Reads.SWEEP, when=experiment.sweep),
        ],
        "Protocol": [table("information", "reporting.setup_tables:information", Reads.FITS)],
    }


def background_sections(experiment: Experiment) -> Sections:
    if not experiment.protocol.has_background:
        return {}
    has_curve = experiment.anchor_curve.datasets and experiment.anchor_curve.methods
    has_others = len(experiment.datasets) > 1
    has_anchors = any(method.protocol.anchors for method in experiment.methods.values())
    sbu_c = experiment.datasets.get("sbu_c")
    checks_sbu_c = "recovery" in experiment.sections and sbu_c and sbu_c.known == "sbu_c"
    return {
        "The background": [
            figure("example", "reporting.backgrounds:example", Reads.FITS),
            figure("background", "reporting.backgrounds:showcase_scatter", Reads.FITS),
            figure("background_other_sets", "reporting.backgrounds:other_scatters", Reads.FITS, when=has_others),
            figure("anchor_curve", "reporting.anchors:curve_figure", Reads.FITS, when=has_curve),
            table("anchor_curve", "reporting.anchors:curve_table", Reads.FITS, when=has_curve),
            table("interval_coverage", "reporting.anchors:coverage", Reads.FITS, when=has_anchors),
            figure("sbu_c_intensity", "reporting.sbu_checks:intensity", Reads.DATA, when=checks_sbu_c),
            table("sbu_c_unflagged", "reporting.sbu_checks:without_flagged_rows", Reads.FITS, when=checks_sbu_c),
        ]
    }


def closing_sections(experiment: Experiment) -> Sections:
    is_timed = any(experiment.methods[method].settings for method in experiment.design.methods)
    return {
        "Scores": [table("running_time", "reporting.score_tables:running_time", when=is_timed)],
        "Data and settings": [
            table("datasets", "reporting.setup_tables:datasets", Reads.DATA),
            table("settings", "reporting.setup_tables:chosen_settings", Reads.FITS),
            table("remarks", "reporting.setup_tables:remarks", Reads.FITS),
        ],
    }
