"""The table of public and built-in data sets."""

from typing import NamedTuple


class KnownDataset(NamedTuple):
    """How a public or built-in data set is made."""

    title: str
    # Module:function within cdlearn.datasets. It is called with the paths of the files.
    builder: str
    files: tuple[str, ...] = ()  # pinned in sources.csv, each by itself or as a folder
    needs_encoding: bool = False


def _brighter(language: str) -> tuple[str, ...]:
    return tuple(f"brighter_{language}_{part}.csv" for part in ("train", "dev", "test"))


KNOWN_DATASETS = {
    **{
        f"yeast_{name}": KnownDataset(
            f"Yeast {name}", "public.mat_files:plain", (f"Yeast_{name}.mat",)
        )
        for name in ("alpha", "cdc", "cold", "diau", "dtt", "elu", "heat", "spo", "spo5", "spoem")
    },
    "sjaffe": KnownDataset("SJAFFE", "public.jaffe:sjaffe", ("SJAFFE.mat",)),
    "sbu_3dfe": KnownDataset("SBU_3DFE", "public.sbu:sbu_3dfe", ("SBU_3DFE.mat",)),
    "natural_scene": KnownDataset("Natural Scene", "public.mat_files:plain", ("ns.mat",)),
    "movie": KnownDataset("Movie", "public.mat_files:plain", ("Movie.mat",)),
    "emotion6": KnownDataset("Emotion6", "public.mat_files:plain", ("emotion6.mat",)),
    "scut_fbp": KnownDataset("SCUT-FBP", "public.mat_files:plain", ("SCUT_FBP.mat",)),
    "m2b": KnownDataset("M2B", "public.mat_files:plain", ("M2B.mat",)),
    "music": KnownDataset("Music", "public.mat_files:plain", ("Music.mat",)),
    "painting": KnownDataset("Painting", "public.mat_files:plain", ("Painting.mat",)),
    "sja_c": KnownDataset("SJA_c", "public.jaffe:sja_c", ("jaffe.mat",)),
    "sbu_c": KnownDataset("SBU_c", "public.sbu:sbu_c", ("SBU_3DFE.mat",)),
    "worry_c": KnownDataset(
        "Worry_c", "public.worry:worry_c", ("rwwd_meta.csv", "liwc_data_long_texts.csv")
    ),
    "worry_text": KnownDataset(
        "Worry texts", "public.worry:worry_text", ("rwwd_full.csv",), needs_encoding=True
    ),
    "brighter_eng": KnownDataset(
        "BRIGHTER English", "public.brighter:english", _brighter("eng"), needs_encoding=True
    ),
    "brighter_deu": KnownDataset(
        "BRIGHTER German", "public.brighter:german", _brighter("deu"), needs_encoding=True
    ),
    "cs_norms": KnownDataset(
        "Words in context",
        "public.senses:cs_norms",
        ("contextualized_sensorimotor_norms.csv",),
        needs_encoding=True,
    ),
    "modality_norms": KnownDataset(
        "Modality norms",
        "public.senses:modality_norms",
        ("modality_lynott_connell_2009.csv", "modality_lynott_connell_2013.csv"),
        needs_encoding=True,
    ),
    "usda_foods": KnownDataset(
        "USDA foods",
        "public.usda:usda_foods",
        ("usda_ABBREV.txt", "usda_FOOD_DES.txt"),
        needs_encoding=True,
    ),
    "omi_faces": KnownDataset(
        "OMI faces", "public.omi:omi_faces", ("omi_attribute_means.csv", "omi"), needs_encoding=True
    ),
    "keller": KnownDataset(
        "Odours", "public.keller:keller", ("dream_TrainSet.txt", "DREAM_episuite_descriptors.txt")
    ),
    "water_quality": KnownDataset("Water quality", "public.rivers:water_quality", ("wq.mat",)),
    "emotion6_votes": KnownDataset("Emotion6 votes", "public.emotion6:votes", ("emotion6.mat",)),
    "sja_c_released": KnownDataset(
        "SJA_c, authors' split", "public.mat_files:released", ("SJA_c_split_binary.mat",)
    ),
    "yeast_alpha_released": KnownDataset(
        "Yeast alpha, authors' split",
        "public.mat_files:released",
        ("Yeast_alpha_split_binary.mat",),
    ),
    "synthetic_faces": KnownDataset("Synthetic faces", "builtin:synthetic_faces"),
    "synthetic_survey": KnownDataset("Synthetic survey", "builtin:synthetic_survey"),
    "synthetic_odours": KnownDataset("Synthetic odours", "builtin:synthetic_odours"),
    "digits": KnownDataset("Digits", "builtin:digits"),
}
