"""The tables and figures of `sections: [audit]` and `sections: [printed]`."""

from cdlearn.experiment.records import Experiment
from cdlearn.reporting.catalogue import Reads, Sections, figure, table
from cdlearn.reproduction.printed import METRICS, TITLES, printed_cells


def swept_datasets(experiment: Experiment) -> list[str]:
    is_swept = "audit" in experiment.sections and "cdl_ld" in experiment.methods
    return [name for name in experiment.datasets if is_swept and name in ("sja_c", "yeast_alpha")]


def audit_sections(experiment: Experiment) -> Sections:
    if "audit" not in experiment.sections:
        return {}
    swept = bool(swept_datasets(experiment))
    has_both_files = {"sja_c", "sja_c_released"} <= set(experiment.datasets)
    return {
        "What sets the background": [
            figure("background_sweep", "reproduction.audit:sweep_figure", Reads.SWEEPS, when=swept),
            table("background_sweep", "reproduction.audit:sweep_table", Reads.SWEEPS, when=swept),
        ],
        "The released recipe": [
            table("released_recipe", "reproduction.audit:released_recipe"),
            table("perfect_baseline", "reproduction.audit:perfect_baseline", Reads.DATA),
            table("misalignment", "reproduction.audit:misalignment", Reads.DATA, when=has_both_files),
        ],
        "The generalisation bound": [
            table("bound", "reproduction.audit:bound_and_gap", Reads.SWEEPS, when=swept),
            table("bound_counter_examples", "reproduction.audit:counter_examples", Reads.NOTHING),
        ],
        "The printed statistics": [
            table("printed_friedman", "reproduction.printed_tables:friedman_check", Reads.NOTHING),
            table("printed_constants", "reproduction.printed_tables:constants_check", Reads.NOTHING),
            table("printed_rank_check", "reproduction.printed_tables:rank_check", Reads.NOTHING),
        ],
    }


def printed_sections(experiment: Experiment) -> Sections:
    design = experiment.design
    if "printed" not in experiment.sections or printed_cells("results", design.datasets, design.ranked).empty:
        return {}
    is_timed = not printed_cells("running_time", design.datasets, design.ranked).empty
    ranks_alike = set(design.ranked) == set(TITLES.methods) and design.can_test
    return {
        "Printed against measured": [
            figure("printed_vs_measured", "reproduction.against_printed:scatter"),
            table("printed_vs_measured_results", "reproduction.against_printed:scores"),
            table("printed_vs_measured_wins", "reproduction.against_printed:wins"),
            table("printed_vs_measured_running_time", "reproduction.against_printed:running_time", when=is_timed),
            table("printed_vs_measured_average_ranks", "reproduction.against_printed:average_ranks", when=ranks_alike),
            table("printed_vs_measured_friedman", "reproduction.against_printed:friedman", when=ranks_alike),
        ],
        "The paper, redrawn": [
            table("printed_results", "reproduction.printed_tables:scores", Reads.NOTHING),
            table("printed_average_ranks", "reproduction.printed_tables:average_ranks", Reads.NOTHING),
            table("printed_running_time", "reproduction.printed_tables:running_time", Reads.NOTHING),
            *(figure(f"printed_cd_{m}", "reproduction.printed_tables:diagram", Reads.NOTHING, (m,)) for m in METRICS),
        ],
    }
