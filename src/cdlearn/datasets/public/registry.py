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
            f"Yeast {name}", "public.common:plain", (f"Yeast_{name}.mat",)
        )
        for name in ("alpha", "cdc", "cold", "diau", "dtt", "elu", "heat", "spo", "spo5", "spoem")
    },
    "sjaffe": KnownDataset("SJAFFE", "public.pictures:sjaffe", ("SJAFFE.mat",)),
    "sbu_3dfe": KnownDataset("SBU_3DFE", "public.pictures:sbu_3dfe", ("SBU_3DFE.mat",)),
    "natural_scene": KnownDataset("Natural Scene", "public.common:plain", ("ns.mat",)),
    "movie": KnownDataset("Movie", "public.common:plain", ("Movie.mat",)),
    "emotion6": KnownDataset("Emotion6", "public.common:plain", ("emotion6.mat",)),
    "scut_fbp": KnownDataset("SCUT-FBP", "public.common:plain", ("SCUT_FBP.mat",)),
    "m2b": KnownDataset("M2B", "public.common:plain", ("M2B.mat",)),
    "music": KnownDataset("Music", "public.common:plain", ("Music.mat",)),
    "painting": KnownDataset("Painting", "public.common:plain", ("Painting.mat",)),
    "sja_c": KnownDataset("SJA_c", "public.pictures:sja_c", ("jaffe.mat",)),
    "sbu_c": KnownDataset("SBU_c", "public.pictures:sbu_c", ("SBU_3DFE.mat",)),
    "worry_c": KnownDataset(
        "Worry_c", "public.texts:worry_c", ("rwwd_meta.csv", "liwc_data_long_texts.csv")
    ),
    "worry_text": KnownDataset(
        "Worry texts", "public.texts:worry_text", ("rwwd_full.csv",), needs_encoding=True
    ),
    "brighter_eng": KnownDataset(
        "BRIGHTER English", "public.texts:brighter_eng", _brighter("eng"), needs_encoding=True
    ),
    "brighter_deu": KnownDataset(
        "BRIGHTER German", "public.texts:brighter_deu", _brighter("deu"), needs_encoding=True
    ),
    "cs_norms": KnownDataset(
        "Words in context",
        "public.texts:cs_norms",
        ("contextualized_sensorimotor_norms.csv",),
        needs_encoding=True,
    ),
    "modality_norms": KnownDataset(
        "Modality norms",
        "public.texts:modality_norms",
        ("modality_lynott_connell_2009.csv", "modality_lynott_connell_2013.csv"),
        needs_encoding=True,
    ),
    "usda_foods": KnownDataset(
        "USDA foods",
        "public.substances:usda_foods",
        ("usda_ABBREV.txt", "usda_FOOD_DES.txt"),
        needs_encoding=True,
    ),
    "omi_faces": KnownDataset(
        "OMI faces",
        "public.pictures:omi_faces",
        ("omi_attribute_means.csv", "omi"),
        needs_encoding=True,
    ),
    "keller": KnownDataset(
        "Odours",
        "public.substances:keller",
        ("dream_TrainSet.txt", "DREAM_episuite_descriptors.txt"),
    ),
    "water_quality": KnownDataset("Water quality", "public.substances:water_quality", ("wq.mat",)),
    "emotion6_votes": KnownDataset(
        "Emotion6 votes", "public.pictures:emotion6_votes", ("emotion6.mat",)
    ),
    "sja_c_released": KnownDataset(
        "SJA_c, authors' split", "public.common:released", ("SJA_c_split_binary.mat",)
    ),
    "yeast_alpha_released": KnownDataset(
        "Yeast alpha, authors' split",
        "public.common:released",
        ("Yeast_alpha_split_binary.mat",),
    ),
    "synthetic_faces": KnownDataset("Synthetic faces", "public.synthetic:synthetic_faces"),
    "synthetic_survey": KnownDataset("Synthetic survey", "public.synthetic:synthetic_survey"),
    "synthetic_odours": KnownDataset("Synthetic odours", "public.synthetic:synthetic_odours"),
    "digits": KnownDataset("Digits", "public.synthetic:digits"),
}
