"""Which tables and figures an experiment gets, beside those of any comparison."""

from cdlearn.comparison.contents import Reads, Sections, figure, table
from cdlearn.experiment.settings import Experiment
from cdlearn.experiment.studies import ABLATION, ROBUSTNESS


def study_sections(experiment: Experiment) -> Sections:
    """List the exhibits of the ablation, the study of robustness and the sweeps."""
    sections: Sections = {"Ablation": [], "Robustness": [], "Sweep": []}
    for name, study in experiment.studies.items():
        if name == ABLATION:
            sections["Ablation"] = [
                table(name, "experiment.exhibits.ablation:table", Reads.STUDY, (name,))
            ]
        elif name == ROBUSTNESS:
            module = "experiment.exhibits.robustness"
            sections["Robustness"] = [
                *(
                    figure(f"{name}_{kind}", f"{module}:figure", Reads.STUDY, (name, kind))
                    for kind in study.values_of("damage")
                ),
                table(name, f"{module}:table", Reads.STUDY, (name,)),
            ]
        else:
            module = "experiment.exhibits." + ("sweep_curves" if name == "sweep" else "sensitivity")
            sections["Sweep"] += [
                figure(name, f"{module}:figure", Reads.STUDY, (name,)),
                table(name, f"{module}:table", Reads.STUDY, (name,)),
            ]
    return sections


def opening_sections(experiment: Experiment) -> Sections:
    """List the exhibits that come before the ranks."""
    methods = experiment.design.methods
    shows_gain = "gain" in experiment.sections and "train_mean" in methods and len(methods) > 1
    return {
        "Gain": [
            figure("gain", "experiment.exhibits.gain:figure", when=shows_gain),
            table("gain", "experiment.exhibits.gain:table", when=shows_gain),
            table(
                "rating_points",
                "experiment.exhibits.rating_points:table",
                Reads.FITS,
                when=shows_gain and experiment.protocol.has_background,
            ),
        ],
        "Protocol": [
            table("information", "experiment.exhibits.setup_tables:information", Reads.FITS)
        ],
    }


def background_sections(experiment: Experiment) -> Sections:
    """List the exhibits on the background, if the protocol has one."""
    if not experiment.protocol.has_background:
        return {}
    has_curve = experiment.anchor_curve.datasets and experiment.anchor_curve.methods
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
                "experiment.exhibits.anchors:curve_figure",
                Reads.FITS,
                when=has_curve,
            ),
            table(
                "anchor_curve",
                "experiment.exhibits.anchors:curve_table",
                Reads.FITS,
                when=has_curve,
            ),
            table(
                "interval_coverage",
                "experiment.exhibits.anchors:coverage",
                Reads.FITS,
                when=has_anchors,
            ),
            figure(
                "sbu_c_intensity",
                "experiment.exhibits.sbu_checks:intensity",
                Reads.DATA,
                when=checks_sbu_c,
            ),
            table(
                "sbu_c_unflagged",
                "experiment.exhibits.sbu_checks:without_flagged_rows",
                Reads.FITS,
                when=checks_sbu_c,
            ),
        ]
    }


def closing_sections(experiment: Experiment) -> Sections:
    """List the exhibits on times, convergence, data and settings."""
    is_timed = any(experiment.methods[method].spec.settings for method in experiment.design.methods)
    return {
        "Scores": [
            table("running_time", "comparison.exhibits.score_tables:running_time", when=is_timed)
        ],
        "Convergence": [
            figure("convergence", "experiment.exhibits.convergence:figure", Reads.FITS)
        ],
        "Data and settings": [
            table("datasets", "experiment.exhibits.setup_tables:datasets", Reads.DATA),
            table("search_grids", "experiment.exhibits.setup_tables:search_grids", Reads.FITS),
            table("settings", "experiment.exhibits.setup_tables:chosen_settings", Reads.FITS),
            table("remarks", "experiment.exhibits.setup_tables:remarks", Reads.FITS),
        ],
    }
