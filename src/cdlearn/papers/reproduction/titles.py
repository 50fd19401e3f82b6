"""How the paper's methods and data sets are named, in full and as its tables shorten them."""

from cdlearn.comparison.design import Titles
from cdlearn.datasets.registry import KNOWN_DATASETS
from cdlearn.papers.reproduction.printed import METHODS

TITLES = Titles(METHODS, {name: dataset.title for name, dataset in KNOWN_DATASETS.items()})
SHORT_NAMES = {
    **{"yeast_alpha": "Alp", "yeast_cdc": "Cdc", "yeast_cold": "Col", "yeast_diau": "Dia"},
    **{"sjaffe": "SJA", "sbu_3dfe": "SBU", "natural_scene": "Sce", "sja_c": "SJAc"},
    **{"ldl_ldm": "LDLLDM", "chebyshev": "Cheby"},
}
