"""The works that an experiments section cites. Their entries are in citations.bib.

An entry has only the fields that we could check against a source. Those that lack a title are
`misc`, for the author to complete.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from cdlearn.experiment.settings import DatasetSource, Participant

# By class and not by id, since a user's own method may have the id of a built-in one.
_OF_CLASSES = {
    "AAKNN": "geng2016",
    "AnchoredCDL": "cdlearn",
    "CDLLD": "tang2025",
    "DeltaLDL": "li2025",
    "DLDL": "jia2024",
    "ExtraTreesLDL": "geurts2006",
    "GaussianProcessLDL": "rasmussen2006",
    "LDLDPA": "jia2023dpa",
    "LDLDVS": "lu2026",
    "LDLF": "shen2017",
    "LDLLC": "jia2018",
    "LDLLCLR": "ren2019",
    "LDLLDM": "wang2023",
    "LDLLRR": "jia2023lrr",
    "methods.pyldl.PyLDL": "pyldl",
    "SABFGS": "geng2016",
    "SAIIS": "geng2016",
    "StackedLDL": "wolpert1992",
}
# By a pattern for the ids of public sets. For some, only PyLDL's copy is known to us.
_OF_DATASETS = {
    r".*_released|sja_c": "tang2025",
    r"yeast_.*|sjaffe|sbu_.*|natural_scene|movie": "geng2016",
    r"emotion6.*": "peng2015",
    r"scut_fbp|m2b|music|painting|water_quality": "pyldl",
}
OF_METRICS = {
    **dict.fromkeys(["chebyshev", "clark", "canberra", "kl", "cosine", "intersection"], "geng2016"),
    "mu": "li2025",
}
OF_TESTS = {
    "bonferroni_dunn": ["demsar2006"],
    "nemenyi": ["nemenyi1963"],
    "wilcoxon_holm": ["wilcoxon1945", "holm1979"],
}


def of_method(method: Participant) -> str | None:
    """Return the key of the work behind a built-in method."""
    package, _, name = str(method.spec.settings.get("_target_")).partition(".")
    return _OF_CLASSES.get(name) if package == "cdlearn" else None


def of_dataset(source: DatasetSource) -> str | None:
    """Return the key of the work that a public data set is known from."""
    keys = (key for ids, key in _OF_DATASETS.items() if re.fullmatch(ids, source.known or ""))
    return next(keys, None)


def cite(*keys: str | None) -> str:
    """Return the citation of these works, or nothing if there are none."""
    known = list(dict.fromkeys(filter(None, keys)))
    return rf"~\cite{{{','.join(known)}}}" if known else ""


def bibliography(texts: Iterable[str]) -> str:
    """Return the BibTeX entries of all that these pieces of LaTeX cite."""
    cited = set(",".join(re.findall(r"\\cite\{([\w,]+)\}", " ".join(texts))).split(","))
    entries = Path(__file__).with_suffix(".bib").read_text(encoding="utf-8").strip().split("\n\n")
    note = (
        "% Fields that could not be checked are left out. Complete the entries that have no title."
    )
    kept = [entry for entry in entries if re.split("[{,]", entry)[1] in cited]
    return "\n\n".join([note, *kept]) + "\n"
