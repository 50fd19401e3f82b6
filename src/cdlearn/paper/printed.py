"""The values and names that the paper prints. None was measured here."""

from functools import cache
from pathlib import Path

import pandas as pd

from cdlearn.comparison.design import Titles
from cdlearn.datasets.public.registry import KNOWN_DATASETS

PAPER_METRICS = ["chebyshev", "clark", "kl", "cosine"]
METHODS = {
    "cdl_ld": "CDL-LD",
    "ldllc": "LDLLC",
    "sa_iis": "SA-IIS",
    "lclr": "LCLR",
    "ldlf": "LDLFs",
    "ldl_ldm": "LDL-LDM",
    "dldl": "DLDL",
}
N_RANKED_DATASETS = 12  # all its average ranks are twelfths
# Our guess at the four that it does not show.
UNSHOWN_DATASETS = ["yeast_dtt", "yeast_elu", "yeast_heat", "yeast_spo"]
# How the paper's methods and data sets are named, in full and as its tables shorten them.
TITLES = Titles(METHODS, {name: dataset.title for name, dataset in KNOWN_DATASETS.items()})
SHORT_NAMES = {
    **{"yeast_alpha": "Alp", "yeast_cdc": "Cdc", "yeast_cold": "Col", "yeast_diau": "Dia"},
    **{"sjaffe": "SJA", "sbu_3dfe": "SBU", "natural_scene": "Sce", "sja_c": "SJAc"},
    "chebyshev": "Cheby",
}


@cache
def printed(table: str) -> pd.DataFrame:
    """Return the cells of one printed table."""
    values = pd.read_csv(Path(__file__).with_suffix(".csv"), comment="#")
    return (
        values[values["table"] == table]
        .drop(columns="table")
        .dropna(axis=1, how="all")
        .reset_index(drop=True)
    )


def printed_cells(table: str, datasets: list[str], methods: list[str]) -> pd.DataFrame:
    """Return the cells of one printed table for these data sets and methods."""
    cells = printed(table)
    return cells[cells["dataset"].isin(datasets) & cells["method"].isin(methods)].copy()


def printed_row(dataset: str, method: str) -> pd.Series | None:
    """Return a method's four printed scores on a data set, if the paper has them."""
    cells = printed_cells("results", [dataset], [method])
    return None if cells.empty else cells.set_index("metric")["printed"][PAPER_METRICS]


def printed_average_ranks() -> pd.DataFrame:
    """Return the printed average ranks, with a row for each metric and a column for each method."""
    averages = printed("average_rank").pivot(index="metric", columns="method", values="printed")
    return averages.loc[PAPER_METRICS, list(METHODS)]
