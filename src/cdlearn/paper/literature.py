"""What other papers print, and the tables of `sections: [literature]`."""

import csv
from collections.abc import Collection
from functools import cache
from pathlib import Path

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
OUR_IDS = {
    "SA-BFGS": "sa_bfgs",
    "SA-IIS": "sa_iis",
    "AA-kNN": "aa_knn",
    "LDLF": "ldlf",
    "LDL-LRR": "ldl_lrr",
}


@cache
def _printed() -> list[dict[str, str]]:
    lines = Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines()
    return list(csv.DictReader(line for line in lines if not line.startswith("#")))


def printed_for(datasets: Collection[str]) -> list[dict[str, str]]:
    """Return what other papers print for these data sets.

    They are rows of text, since the Snakefile does without pandas. `method` is our id where we have
    the method.
    """
    rows = [row for row in _printed() if row["dataset"] in datasets]
    return [row | {"method": OUR_IDS.get(row["method"], row["method"])} for row in rows]
