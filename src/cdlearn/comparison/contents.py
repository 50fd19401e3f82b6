"""Every table and figure: its name, the function that makes it, and what that function reads.

The Snakefile imports this to know its targets, so functions are named here and imported only when
they are called.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from pkgutil import resolve_name
from typing import Any

from cdlearn._utils.escaping import file_name
from cdlearn.comparison.design import TESTS, Design


class Reads(Enum):
    """The files that an exhibit is made from.

    Its function is given a `Comparison` for RANKS, and else the `Results`.
    """

    NOTHING = auto()
    DATA = auto()
    FITS = auto()
    STUDY = auto()  # the one that its first argument names
    AUDIT_SWEEPS = auto()
    SCORES = auto()
    RANKS = auto()
    INFERRED = auto()


@dataclass(frozen=True)
class Exhibit:
    """A table or a figure: its name, and how to make it."""

    kind: str  # table or figure
    name: str
    function: str  # module:function, within cdlearn
    reads: Reads = Reads.RANKS
    arguments: tuple[str, ...] = ()
    when: object = field(default=True, compare=False)  # it is left out unless this holds

    @property
    def module(self) -> str:
        """The module of its function, whose code decides whether it must be made again."""
        return f"cdlearn.{self.function.partition(':')[0]}"

    def make(self, subject: object) -> Any:
        """Return the `Table` or `Figure`, from the comparison or the results that it reads."""
        function = resolve_name(f"cdlearn.{self.function}")
        if self.reads is Reads.NOTHING:
            return function(*self.arguments)
        return function(subject, *self.arguments)


table = partial(Exhibit, "table")
figure = partial(Exhibit, "figure")
Sections = dict[str, list[Exhibit]]


def joined(*parts: Sections) -> Sections:
    """Sections of one title are merged.

    Exhibits that do not apply, and sections left empty, are dropped.
    """
    sections: Sections = {}
    for part in parts:
        for title, exhibits in part.items():
            sections.setdefault(title, []).extend(exhibit for exhibit in exhibits if exhibit.when)
    return {title: exhibits for title, exhibits in sections.items() if exhibits}


def file_stems(design: Design) -> dict[str, str]:
    """Return a name for each main metric's files that no other has."""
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
        table("friedman", "comparison.tables:friedman"),
        *(
            figure(f"cd_{stem}", "comparison.diagrams:diagram", arguments=(metric,))
            for metric, stem in stems
        ),
        *(table(test, "comparison.tables:post_hoc", arguments=(test,)) for test in tests),
    ]
    has_pairs = (
        design.ranked and len(design.methods) > 1 and (design.reports_pairs or not design.can_test)
    )
    return {
        "Ranks": [
            table(
                "average_ranks",
                "comparison.tables:average_ranks",
                when=design.ranked,
            ),
            figure("average_ranks", "comparison.diagrams:average_ranks", when=design.ranked),
            table("win_tie_loss", "comparison.tables:win_tie_loss", when=counts_wins),
        ],
        "Scores": [
            table("results", "comparison.tables:main_scores"),
            table(
                "more_results",
                "comparison.tables:other_scores",
                when=design.other_metrics,
            ),
            *(
                table(
                    f"results_{stem}",
                    "comparison.tables:one_metric",
                    arguments=(m,),
                    when=counts_wins,
                )
                for m, stem in stems
            ),
        ],
        "Significance": significance if design.can_test else [],
        "Paired differences": [
            figure(
                "paired_differences",
                "comparison.diagrams:paired_differences",
                when=has_pairs,
            ),
            table(
                "paired_differences",
                "comparison.tables:paired_differences",
                when=has_pairs,
            ),
        ],
    }
