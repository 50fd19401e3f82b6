"""Which part of an experiment can be set against the paper, and what its audit fits."""

from dataclasses import replace

from cdlearn.comparison.design import Design
from cdlearn.experiment.protocols.paper import PaperProtocol
from cdlearn.experiment.settings import Experiment
from cdlearn.experiment.studies import Study, sweep
from cdlearn.paper.printed import (
    METHODS,
    PAPER_METRICS,
    UNSHOWN_DATASETS,
    printed,
    printed_cells,
)

CDL_LD = "cdl_ld"  # the id of the paper's own method
_WEIGHT_DECAYS = (0.0, 1e-5, 1e-3, 0.1, 1.0)
_EPOCHS = {"sja_c": (1, 5, 20, 100, 500, 2000), "yeast_alpha": (1, 5, 20, 100, 500)}


def audit_sweeps(experiment: Experiment) -> list[Study]:
    """CDL-LD over weight decays and epochs: a sweep for each data set."""
    if "audit" not in experiment.sections or CDL_LD not in experiment.methods:
        return []
    return [
        Study([name], sweep(CDL_LD, {"weight_decay": _WEIGHT_DECAYS, "epochs": _EPOCHS[name]}))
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
        control=CDL_LD,
    )


def inferred_datasets(experiment: Experiment) -> list[str]:
    """Return the data sets that are scored again under the inferred protocol.

    That needs the stated one, CDL-LD and a baseline of the paper.
    """
    if "printed" not in experiment.sections or type(experiment.protocol) is not PaperProtocol:
        return []
    design = paper_design(experiment)
    has_rows = (
        len(design.ranked) > 1
        and not printed_cells("results", design.datasets, design.ranked).empty
    )
    has_cdl_ld = (
        CDL_LD in design.ranked
        and experiment.methods[CDL_LD].spec.settings.get("_target_") == "cdlearn.CDLLD"
    )
    is_theirs = all(experiment.datasets[name].known == name for name in design.datasets)
    return design.datasets if has_rows and has_cdl_ld and is_theirs else []
