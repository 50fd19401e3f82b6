"""The tables and figures of `sections: [audit]` and `sections: [printed]`."""

from dataclasses import replace
from itertools import product

from cdlearn.comparison.contents import Exhibit, Reads, Sections, figure, table
from cdlearn.comparison.design import Design
from cdlearn.experiment.settings import Experiment
from cdlearn.experiment.sweeps import Sweep
from cdlearn.papers.reproduction.printed import (
    METHODS,
    PAPER_METRICS,
    UNSHOWN_DATASETS,
    printed,
    printed_cells,
)

_WEIGHT_DECAYS = (0.0, 1e-5, 1e-3, 0.1, 1.0)
_EPOCHS = {"sja_c": (1, 5, 20, 100, 500, 2000), "yeast_alpha": (1, 5, 20, 100, 500)}


def audit_sweeps(experiment: Experiment) -> list[Sweep]:
    """CDL-LD over weight decays and epochs: a sweep for each data set."""
    if "audit" not in experiment.sections or "cdl_ld" not in experiment.methods:
        return []
    return [
        Sweep(
            "cdl_ld",
            [name],
            [{"weight_decay": w, "epochs": n} for w, n in product(_WEIGHT_DECAYS, _EPOCHS[name])],
        )
        for name in experiment.datasets
        if name in _EPOCHS
    ]


def paper_design(experiment: Experiment) -> Design:
    """The experiment's design, cut down to the paper's data sets, methods and metrics."""
    design = experiment.design
    theirs = [*printed("results")["dataset"].unique(), *UNSHOWN_DATASETS]
    return replace(
        design,
        datasets=[name for name in theirs if name in design.datasets],
        ranked=[method for method in METHODS if method in design.ranked],
        references=[],
        higher_is_better={metric: design.higher_is_better[metric] for metric in PAPER_METRICS},
        main_metrics=PAPER_METRICS,
        control="cdl_ld",
    )


def inferred_datasets(experiment: Experiment) -> list[str]:
    """Return the data sets that are scored again under the inferred protocol.

    That needs the stated one, CDL-LD and a baseline of the paper.
    """
    if "printed" not in experiment.sections or experiment.protocol.name != "paper":
        return []
    design = paper_design(experiment)
    has_rows = (
        len(design.ranked) > 1
        and not printed_cells("results", design.datasets, design.ranked).empty
    )
    has_cdl_ld = (
        "cdl_ld" in design.ranked
        and experiment.methods["cdl_ld"].spec.settings.get("_target_") == "cdlearn.CDLLD"
    )
    is_theirs = all(experiment.datasets[name].known == name for name in design.datasets)
    return design.datasets if has_rows and has_cdl_ld and is_theirs else []


def regenerated_sections(experiment: Experiment) -> Sections:
    """List the paper's own tables under the stated and the inferred protocol, if they
    can be made.
    """
    if not inferred_datasets(experiment):
        return {}
    can_test = paper_design(experiment).can_test

    def papers_tables(prefix: str, protocol: str, reads: Reads) -> list[Exhibit]:
        return [
            table(
                f"{prefix}_results", "papers.reproduction.paper_tables:scores", reads, (protocol,)
            ),
            table(
                f"{prefix}_average_ranks",
                "papers.reproduction.paper_tables:average_ranks",
                reads,
                (protocol,),
            ),
            table(
                f"{prefix}_running_time",
                "papers.reproduction.paper_tables:running_time",
                reads,
                (protocol,),
            ),
            table(
                f"{prefix}_friedman",
                "papers.reproduction.paper_tables:friedman",
                reads,
                (protocol,),
                when=can_test,
            ),
        ]

    diagram = "papers.reproduction.paper_tables:inferred_diagram"
    return {
        "How far the printed numbers come out": [
            figure("agreement", "papers.reproduction.agreement:figure", Reads.INFERRED),
            table("agreement", "papers.reproduction.agreement:levels", Reads.INFERRED),
            table("cdl_ld_ranks", "papers.reproduction.agreement:rank_variants", Reads.INFERRED),
            table("fitted_numbers", "papers.reproduction.agreement:fitted_numbers", Reads.INFERRED),
            table("unexplained_cells", "papers.reproduction.agreement:unexplained", Reads.INFERRED),
            table("agreement_cells", "papers.reproduction.agreement:every_cell", Reads.INFERRED),
        ],
        "The paper's tables: stated protocol": papers_tables("paper", "stated", Reads.SCORES),
        "The paper's tables: inferred protocol, fitted to the print": [
            *papers_tables("inferred", "inferred", Reads.INFERRED),
            *(
                figure(f"inferred_cd_{metric}", diagram, Reads.INFERRED, (metric,), when=can_test)
                for metric in PAPER_METRICS
            ),
        ],
    }


def audit_sections(experiment: Experiment) -> Sections:
    """List the exhibits of the audit, if the experiment asks for it."""
    if "audit" not in experiment.sections:
        return {}
    swept = bool(audit_sweeps(experiment))
    has_both_files = {"sja_c", "sja_c_released"} <= set(experiment.datasets)
    return {
        "What sets the background": [
            figure(
                "background_sweep",
                "papers.reproduction.audit:sweep_figure",
                Reads.AUDIT_SWEEPS,
                when=swept,
            ),
            table(
                "background_sweep",
                "papers.reproduction.audit:sweep_table",
                Reads.AUDIT_SWEEPS,
                when=swept,
            ),
        ],
        "The released recipe": [
            table("released_recipe", "papers.reproduction.audit:released_recipe"),
            table("perfect_baseline", "papers.reproduction.audit:perfect_baseline", Reads.DATA),
            table(
                "misalignment",
                "papers.reproduction.audit:misalignment",
                Reads.DATA,
                when=has_both_files,
            ),
        ],
        "The generalisation bound": [
            table(
                "bound", "papers.reproduction.audit:bound_and_gap", Reads.AUDIT_SWEEPS, when=swept
            ),
            table(
                "bound_counter_examples",
                "papers.reproduction.audit:counter_examples",
                Reads.NOTHING,
            ),
        ],
        "The printed statistics": [
            table(
                "printed_friedman",
                "papers.reproduction.printed_tables:friedman_check",
                Reads.NOTHING,
            ),
            table(
                "printed_constants",
                "papers.reproduction.printed_tables:constants_check",
                Reads.NOTHING,
            ),
            table(
                "printed_rank_check", "papers.reproduction.printed_tables:rank_check", Reads.NOTHING
            ),
        ],
    }


def printed_sections(experiment: Experiment) -> Sections:
    """List the exhibits that show the printed values, if the experiment asks for them."""
    design = experiment.design
    if (
        "printed" not in experiment.sections
        or printed_cells("results", design.datasets, design.ranked).empty
    ):
        return {}
    is_timed = not printed_cells("running_time", design.datasets, design.ranked).empty
    ranks_alike = set(design.ranked) == set(METHODS) and design.can_test
    return {
        "Printed against measured": [
            figure("printed_vs_measured", "papers.reproduction.against_printed:scatter"),
            table("printed_vs_measured_results", "papers.reproduction.against_printed:scores"),
            table("printed_vs_measured_wins", "papers.reproduction.against_printed:wins"),
            table(
                "printed_vs_measured_running_time",
                "papers.reproduction.against_printed:running_time",
                when=is_timed,
            ),
            table(
                "printed_vs_measured_average_ranks",
                "papers.reproduction.against_printed:average_ranks",
                when=ranks_alike,
            ),
            table(
                "printed_vs_measured_friedman",
                "papers.reproduction.against_printed:friedman",
                when=ranks_alike,
            ),
        ],
        "The paper, redrawn": [
            table("printed_results", "papers.reproduction.printed_tables:scores", Reads.NOTHING),
            table(
                "printed_average_ranks",
                "papers.reproduction.printed_tables:average_ranks",
                Reads.NOTHING,
            ),
            table(
                "printed_running_time",
                "papers.reproduction.printed_tables:running_time",
                Reads.NOTHING,
            ),
            *(
                figure(
                    f"printed_cd_{m}",
                    "papers.reproduction.printed_tables:diagram",
                    Reads.NOTHING,
                    (m,),
                )
                for m in PAPER_METRICS
            ),
        ],
    }
