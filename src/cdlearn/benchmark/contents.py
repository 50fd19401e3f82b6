"""Every table and figure of an experiment, in the order of its report."""

from cdlearn.comparison.contents import (
    Exhibit,
    Reads,
    Sections,
    comparison_sections,
    figure,
    joined,
    table,
)
from cdlearn.experiment.settings import Experiment
from cdlearn.experiment.studies import ABLATION, ROBUSTNESS
from cdlearn.paper.design import audit_sweeps, inferred_datasets, paper_design
from cdlearn.paper.literature import printed_for
from cdlearn.paper.printed import METHODS, PAPER_METRICS, printed_cells

STATED = "The paper's tables, under the protocol that it states"
INFERRED = "An inferred protocol, which is not the authors' account"


def sections_of(experiment: Experiment) -> Sections:
    """List the exhibits that this experiment gets, by the titles of the report's sections."""
    return joined(
        _regenerated_sections(experiment),
        _opening_sections(experiment),
        _audit_sections(experiment),
        comparison_sections(experiment.design),
        _study_sections(experiment),
        _background_sections(experiment),
        _printed_sections(experiment),
        _literature_sections(experiment),
        _closing_sections(experiment),
    )


def _study_sections(experiment: Experiment) -> Sections:
    """List the exhibits of the ablation, the study of robustness and the sweeps."""
    sections: Sections = {"Ablation": [], "Robustness": [], "Sweep": []}
    for name, study in experiment.studies.items():
        if name == ABLATION:
            sections["Ablation"] = [
                table(name, "experiment.exhibits.studies:ablation_table", Reads.STUDY, (name,))
            ]
        elif name == ROBUSTNESS:
            draw = "experiment.exhibits.studies:robustness_figure"
            sections["Robustness"] = [
                *(
                    figure(f"{name}_{kind}", draw, Reads.STUDY, (name, kind))
                    for kind in study.values_of("damage")
                ),
                table(name, "experiment.exhibits.studies:robustness_table", Reads.STUDY, (name,)),
            ]
        else:
            kind = "sweep" if name == "sweep" else "sensitivity"
            sections["Sweep"] += [
                figure(name, f"experiment.exhibits.studies:{kind}_figure", Reads.STUDY, (name,)),
                table(name, f"experiment.exhibits.studies:{kind}_table", Reads.STUDY, (name,)),
            ]
    return sections


def _opening_sections(experiment: Experiment) -> Sections:
    """List the exhibits that come before the ranks."""
    methods = experiment.design.methods
    shows_gain = "gain" in experiment.sections and "train_mean" in methods and len(methods) > 1
    return {
        "Gain": [
            figure("gain", "experiment.exhibits.backgrounds:gain_figure", when=shows_gain),
            table("gain", "experiment.exhibits.backgrounds:gain_table", when=shows_gain),
            table(
                "rating_points",
                "experiment.exhibits.backgrounds:rating_points_table",
                Reads.FITS,
                when=shows_gain and experiment.protocol.has_background,
            ),
        ],
        "Protocol": [
            table("information", "experiment.exhibits.setup_tables:information", Reads.FITS)
        ],
    }


def _background_sections(experiment: Experiment) -> Sections:
    """List the exhibits on the background, if the protocol has one."""
    if not experiment.protocol.has_background:
        return {}
    has_curve = experiment.anchor_curve.datasets and experiment.anchor_curve.ids
    has_others = len(experiment.datasets) > 1
    has_anchors = any(method.protocol.anchors for method in experiment.methods.values())
    sbu_c = experiment.datasets.get("sbu_c")
    checks_sbu_c = "recovery" in experiment.sections and sbu_c and sbu_c.known == "sbu_c"
    return {
        "The background": [
            figure("example", "experiment.exhibits.backgrounds:example", Reads.FITS),
            figure("background", "experiment.exhibits.backgrounds:showcase_scatter", Reads.FITS),
            figure(
                "background_other_sets",
                "experiment.exhibits.backgrounds:other_scatters",
                Reads.FITS,
                when=has_others,
            ),
            figure(
                "anchor_curve",
                "experiment.exhibits.backgrounds:curve_figure",
                Reads.FITS,
                when=has_curve,
            ),
            table(
                "anchor_curve",
                "experiment.exhibits.backgrounds:curve_table",
                Reads.FITS,
                when=has_curve,
            ),
            table(
                "interval_coverage",
                "experiment.exhibits.backgrounds:coverage",
                Reads.FITS,
                when=has_anchors,
            ),
            figure(
                "sbu_c_intensity",
                "experiment.exhibits.backgrounds:intensity",
                Reads.DATA,
                when=checks_sbu_c,
            ),
            table(
                "sbu_c_unflagged",
                "experiment.exhibits.backgrounds:without_flagged_rows",
                Reads.FITS,
                when=checks_sbu_c,
            ),
        ]
    }


def _closing_sections(experiment: Experiment) -> Sections:
    """List the exhibits on times, convergence, data and settings."""
    is_timed = any(experiment.methods[method].spec.settings for method in experiment.design.methods)
    return {
        "Scores": [table("running_time", "comparison.tables:running_time", when=is_timed)],
        "Convergence": [
            figure("convergence", "experiment.exhibits.studies:convergence_figure", Reads.FITS)
        ],
        "Data and settings": [
            table("datasets", "experiment.exhibits.setup_tables:datasets", Reads.DATA),
            table("search_grids", "experiment.exhibits.setup_tables:search_grids", Reads.FITS),
            table("settings", "experiment.exhibits.setup_tables:chosen_settings", Reads.FITS),
            table("remarks", "experiment.exhibits.setup_tables:remarks", Reads.FITS),
        ],
    }


def _regenerated_sections(experiment: Experiment) -> Sections:
    """List the paper's own tables, under the stated and the inferred protocol."""
    if not inferred_datasets(experiment):
        return {}
    can_test = paper_design(experiment).can_test

    def papers_tables(prefix: str, protocol: str, reads: Reads) -> list[Exhibit]:
        return [
            table(f"{prefix}_results", "paper.tables:scores", reads, (protocol,)),
            table(
                f"{prefix}_average_ranks",
                "paper.tables:average_ranks",
                reads,
                (protocol,),
            ),
            table(
                f"{prefix}_running_time",
                "paper.tables:running_time",
                reads,
                (protocol,),
            ),
            table(
                f"{prefix}_friedman",
                "paper.tables:friedman",
                reads,
                (protocol,),
                when=can_test,
            ),
        ]

    diagram = "paper.tables:inferred_diagram"
    return {
        STATED: papers_tables("paper", "stated", Reads.SCORES),
        INFERRED: [
            figure("agreement", "paper.tables:figure", Reads.INFERRED),
            table("agreement", "paper.tables:levels", Reads.INFERRED),
            table("cdl_ld_ranks", "paper.tables:rank_variants", Reads.INFERRED),
            table("fitted_numbers", "paper.tables:fitted_numbers", Reads.INFERRED),
            table("unexplained_cells", "paper.tables:unexplained", Reads.INFERRED),
            table("agreement_cells", "paper.tables:every_cell", Reads.INFERRED),
            *papers_tables("inferred", "inferred", Reads.INFERRED),
            *(
                figure(f"inferred_cd_{metric}", diagram, Reads.INFERRED, (metric,), when=can_test)
                for metric in PAPER_METRICS
            ),
        ],
    }


def _audit_sections(experiment: Experiment) -> Sections:
    """List the exhibits of the audit, if the experiment asks for it."""
    if "audit" not in experiment.sections:
        return {}
    swept = bool(audit_sweeps(experiment))
    has_both_files = {"sja_c", "sja_c_released"} <= set(experiment.datasets)
    return {
        "What sets the background": [
            figure(
                "background_sweep",
                "paper.audit:sweep_figure",
                Reads.AUDIT_SWEEPS,
                when=swept,
            ),
            table(
                "background_sweep",
                "paper.audit:sweep_table",
                Reads.AUDIT_SWEEPS,
                when=swept,
            ),
        ],
        "The released recipe": [
            table("released_recipe", "paper.audit:released_recipe"),
            table("perfect_baseline", "paper.audit:perfect_baseline", Reads.DATA),
            table(
                "misalignment",
                "paper.audit:misalignment",
                Reads.DATA,
                when=has_both_files,
            ),
        ],
        "The generalisation bound": [
            table("bound", "paper.audit:bound_and_gap", Reads.AUDIT_SWEEPS, when=swept),
            table(
                "bound_counter_examples",
                "paper.audit:counter_examples",
                Reads.NOTHING,
            ),
        ],
        "The printed statistics": [
            table(
                "printed_friedman",
                "paper.tables:friedman_check",
                Reads.NOTHING,
            ),
            table(
                "printed_constants",
                "paper.tables:constants_check",
                Reads.NOTHING,
            ),
            table("printed_rank_check", "paper.tables:rank_check", Reads.NOTHING),
        ],
    }


def _printed_sections(experiment: Experiment) -> Sections:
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
            figure("printed_vs_measured", "paper.tables:scatter"),
            table("printed_vs_measured_results", "paper.tables:compared_scores"),
            table("printed_vs_measured_wins", "paper.tables:wins"),
            table(
                "printed_vs_measured_running_time",
                "paper.tables:compared_running_time",
                when=is_timed,
            ),
            table(
                "printed_vs_measured_average_ranks",
                "paper.tables:compared_average_ranks",
                when=ranks_alike,
            ),
            table(
                "printed_vs_measured_friedman",
                "paper.tables:compared_friedman",
                when=ranks_alike,
            ),
        ],
        "The paper, redrawn": [
            table(
                "printed_results",
                "paper.tables:redrawn_scores",
                Reads.NOTHING,
            ),
            table(
                "printed_average_ranks",
                "paper.tables:redrawn_average_ranks",
                Reads.NOTHING,
            ),
            table(
                "printed_running_time",
                "paper.tables:redrawn_running_time",
                Reads.NOTHING,
            ),
            *(
                figure(
                    f"printed_cd_{m}",
                    "paper.tables:diagram",
                    Reads.NOTHING,
                    (m,),
                )
                for m in PAPER_METRICS
            ),
        ],
    }


def _literature_sections(experiment: Experiment) -> Sections:
    """List the tables that compare with other papers, if the experiment asks for them."""
    if "literature" not in experiment.sections or experiment.protocol.has_background:
        return {}
    theirs = [
        name
        for name, source in experiment.datasets.items()
        if source.known == name and not source.split
    ]
    printed = printed_for(theirs)
    sets = tuple(theirs)
    shares_a_method = any(row["method"] in experiment.design.methods for row in printed)
    return {
        "Against other papers": [
            table(
                "best_printed",
                "paper.literature_tables:best_kl",
                arguments=sets,
                when=len(printed),
            ),
            table(
                "against_print",
                "paper.literature_tables:side_by_side",
                arguments=sets,
                when=shares_a_method,
            ),
            table(
                "disagreements",
                "paper.literature_tables:disagreements",
                arguments=sets,
                when=shares_a_method,
            ),
        ]
    }
