"""The table of public and built-in data sets."""

from typing import NamedTuple


class KnownDataset(NamedTuple):
    title: str
    builder: str  # module:function within cdlearn.datasets. It is called with the paths of the files
    files: tuple[str, ...] = ()  # pinned in sources.csv


KNOWN_DATASETS = {
    **{
        f"yeast_{name}": KnownDataset(f"Yeast {name}", "public.matlab:plain", (f"Yeast_{name}.mat",))
        for name in ("alpha", "cdc", "cold", "diau", "dtt", "elu", "heat", "spo", "spo5", "spoem")
    },
    "sjaffe": KnownDataset("SJAFFE", "public.jaffe:sjaffe", ("SJAFFE.mat",)),
    "sbu_3dfe": KnownDataset("SBU_3DFE", "public.sbu:sbu_3dfe", ("SBU_3DFE.mat",)),
    "natural_scene": KnownDataset("Natural Scene", "public.matlab:plain", ("ns.mat",)),
    "movie": KnownDataset("Movie", "public.matlab:plain", ("Movie.mat",)),
    "emotion6": KnownDataset("Emotion6", "public.matlab:plain", ("emotion6.mat",)),
    "scut_fbp": KnownDataset("SCUT-FBP", "public.matlab:plain", ("SCUT_FBP.mat",)),
    "m2b": KnownDataset("M2B", "public.matlab:plain", ("M2B.mat",)),
    "music": KnownDataset("Music", "public.matlab:plain", ("Music.mat",)),
    "painting": KnownDataset("Painting", "public.matlab:plain", ("Painting.mat",)),
    "sja_c": KnownDataset("SJA_c", "public.jaffe:sja_c", ("jaffe.mat",)),
    "sbu_c": KnownDataset("SBU_c", "public.sbu:sbu_c", ("SBU_3DFE.mat",)),
    "worry_c": KnownDataset("Worry_c", "public.worry:worry_c", ("rwwd_meta.csv", "liwc_data_long_texts.csv")),
    "sja_c_released": KnownDataset("SJA_c, authors' split", "public.matlab:released", ("SJA_c_split_binary.mat",)),
    "yeast_alpha_released": KnownDataset(
        "Yeast alpha, authors' split", "public.matlab:released", ("Yeast_alpha_split_binary.mat",)
    ),
    "synthetic_faces": KnownDataset("Synthetic faces", "builtin:synthetic_faces"),
    "synthetic_survey": KnownDataset("Synthetic survey", "builtin:synthetic_survey"),
    "synthetic_odours": KnownDataset("Synthetic odours", "builtin:synthetic_odours"),
    "digits": KnownDataset("Digits", "builtin:digits"),
}
