"""The works behind the built-in methods, data sets, metrics and tests, and where we depart."""

import re
from collections import defaultdict

from cdlearn.errors import in_a_sentence
from cdlearn.experiment.settings import DatasetSource, Experiment, Participant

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
    "methods.enhancement.GLLE": "xu2018",
    "methods.enhancement.LabelPropagation": "xu2018",
    "methods.pyldl.PyLDL": "pyldl",
    "SABFGS": "geng2016",
    "SAIIS": "geng2016",
    "StackedLDL": "wolpert1992",
}
# By a pattern for the ids of public sets. For some, only PyLDL's copy is known to us.
_OF_DATASETS = {
    r".*_released|sja_c": "tang2025",
    r"sjaffe|sja_c.*": "lyons1998",
    r"sbu_.*": "yin2006",
    r"yeast_.*|sjaffe|sbu_.*|natural_scene|movie": "geng2016",
    r"emotion6.*": "peng2015",
    r"music": "lee2021",
    r"painting": "machajdik2010",
    r"scut_fbp": "xie2015",
    r"m2b|water_quality": "pyldl",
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
    return _OF_CLASSES.get(_class_of(method))


def _class_of(method: Participant) -> str:
    """Return the name of its class within cdlearn, or nothing if that is not ours."""
    package, _, name = str(method.spec.settings.get("_target_")).partition(".")
    return name if package == "cdlearn" else ""


def of_dataset(source: DatasetSource) -> tuple[str, ...]:
    """Return the keys of the works that made a public data set, and that it is known from."""
    return tuple(key for ids, key in _OF_DATASETS.items() if re.fullmatch(ids, source.known or ""))


# Each re-implementation, with where it departs. docs/methods.md says the same at more length.
_TO_THE_OPTIMUM = "an intercept, and a preconditioned solver that reaches the optimum"
_PENALISED = "L-BFGS and a ridge penalty in place of Adam"
_DEPARTURES = {
    "AAKNN": [],
    "CDLLD": ["the definition in its authors' slides and program, not checked against the paper"],
    "DeltaLDL": [_PENALISED],
    "DLDL": ["the Laplacian of its supplement, and mirror descent in place of ADMM"],
    "LDLDPA": [_TO_THE_OPTIMUM],
    "LDLDVS": [_PENALISED],
    "LDLF": ["a linear map under the trees, and at most 3,000 steps where its paper takes 25,000"],
    "LDLLC": [_TO_THE_OPTIMUM, "the exact gradient, which the released programs lack"],
    "LDLLCLR": [_TO_THE_OPTIMUM, "the exact gradient, which the released programs lack"],
    "LDLLDM": [_TO_THE_OPTIMUM],
    "LDLLRR": [_TO_THE_OPTIMUM, "L-BFGS in place of AMSGrad"],
    "methods.enhancement.GLLE": ["no term for local correlations, which its journal version adds"],
    "methods.enhancement.LabelPropagation": [],
    "SABFGS": [_TO_THE_OPTIMUM, "a ridge penalty"],
    "SAIIS": [],
}
_OWN_DESIGNS = ("AnchoredCDL", "ExtraTreesLDL", "FineTuned", "GaussianProcessLDL", "StackedLDL")


def on_implementations(experiment: Experiment) -> str:
    """Say which methods are not their authors' programs, and how they differ from those."""
    design = experiment.design
    classes = {name: _class_of(experiment.methods[name]) for name in design.methods}
    title = design.titles.method
    sentences = []
    if copies := [title(name) for name, kind in classes.items() if kind in _DEPARTURES]:
        sentences.append(
            f"For {in_a_sentence(copies)} we use cdlearn's re-implementation and not the authors' "
            "program, so the scores may differ from published ones."
        )
    by_departure = defaultdict(list)
    for name, kind in classes.items():
        for departure in _DEPARTURES.get(kind, ()):
            by_departure[departure].append(title(name))
    for departure, titles in by_departure.items():
        sentences.append(
            f"{in_a_sentence(titles)} {'has' if len(titles) == 1 else 'have'} {departure}."
        )
    for name in (name for name, kind in classes.items() if kind == "LDLDVS"):
        polarities = [
            experiment.methods[name].settings_on(one).get("positive") for one in design.datasets
        ]
        if count := polarities.count(None):
            sentences.append(
                f"On {count} of the {len(polarities)} data sets the labels have no polarity, and "
                f"there {title(name)} is a plain network."
            )
    if own := [title(name) for name, kind in classes.items() if kind in _OWN_DESIGNS]:
        sentences.append(
            f"cdlearn built {in_a_sentence(own)} from general methods, for which the citations "
            "stand."
        )
    return " ".join(sentences)
