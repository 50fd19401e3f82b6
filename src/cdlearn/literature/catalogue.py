"""What other papers print, and the tables of `sections: [literature]`."""

from functools import cache
from pathlib import Path

import pandas as pd

from cdlearn.experiment.records import Experiment
from cdlearn.reporting.catalogue import Sections, table

# Each source's protocol, and where it printed the values.
SOURCES = {
    "González 2021a": ("10 folds", "González et al., SSG-LDL, Information Sciences, tables 4 to 9"),
    "González 2021b": ("10 folds", "González et al., DF-LDL, Information Fusion, table 7"),
    "Shen 2017": ("10 folds", "Shen et al., LDL Forests, NeurIPS, table 1"),
    "Geng and Hou 2015": ("10 folds, tuned", "LDSVR, IJCAI, table 2"),
    "Geng 2016": ("10 folds", "IEEE TKDE, as PyLDL's README quotes it"),
    "Jia 2023": ("10 × 5 folds", "Jia et al., LDL-LRR, IEEE TKDE, table 4"),
    "Jia 2023*": ("10 × 5 folds", "its table 3, which a model transcribed from a picture"),
}
OUR_IDS = {"SA-BFGS": "sa_bfgs", "SA-IIS": "sa_iis", "AA-kNN": "aa_knn", "LDLF": "ldlf", "LDL-LRR": "ldl_lrr"}


@cache
def _printed() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_suffix(".csv"), comment="#")


def printed_for(datasets: list[str]) -> pd.DataFrame:
    """`method` is our id where we have the method."""
    rows = _printed()[_printed()["dataset"].isin(datasets)]
    return rows.assign(method=rows["method"].replace(OUR_IDS))


def literature_sections(experiment: Experiment) -> Sections:
    if "literature" not in experiment.sections or experiment.protocol.has_background:
        return {}
    theirs = [name for name, source in experiment.datasets.items() if source.known == name and not source.split]
    printed, sets = printed_for(theirs), tuple(theirs)
    shares_a_method = printed["method"].isin(experiment.design.methods).any()
    return {
        "Against other papers": [
            table("best_printed", "literature.tables:best_kl", arguments=sets, when=len(printed)),
            table("against_print", "literature.tables:side_by_side", arguments=sets, when=shares_a_method),
            table("disagreements", "literature.tables:disagreements", arguments=sets, when=shares_a_method),
        ]
    }
