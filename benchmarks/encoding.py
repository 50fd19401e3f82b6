"""How fast texts are encoded, and how far bfloat16 moves a model's ratings.

The speed is set beside that of sentence-transformers with its defaults, which must be installed.
Without instructions for bfloat16, PyTorch emulates it, which is slow but moves the ratings alike.
"""

import os
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer

import cdlearn
from cdlearn._utils.devices import has_bfloat16
from cdlearn._utils.files import write_text
from cdlearn.features.embeddings.embed import embed

N_TEXTS = 300


def texts_a_second(encode, texts):
    encode(["A first text, so that loading is off the clock."])
    start = time.perf_counter()
    encode(texts)
    return len(texts) / (time.perf_counter() - start)


def our_speed(column, texts):
    with TemporaryDirectory() as empty_cache, patch.dict(os.environ, CDLEARN_CACHE=empty_cache):
        return texts_a_second(lambda texts: embed(column, texts), texts)


def measure(name):
    data = cdlearn.datasets.load(name)
    (column,) = data.raw_columns
    order = np.random.default_rng(0).permutation(len(data.X))
    new, known = order[:N_TEXTS], order[N_TEXTS:][:1000]
    texts = list(data.raw[new, 0])
    in_float32 = embed(column._replace(precision="float32"), list(data.raw[known, 0])).X
    estimator = cdlearn.AnchoredCDL(scale=data.scale, random_state=0)
    estimator.fit(in_float32, data.D[known], data.background[known])
    first, second = (
        estimator.predict_ratings(embed(column._replace(precision=precision), texts[:100]).X)
        for precision in ("float32", "bfloat16")
    )
    moves = np.abs(first - second) / np.ptp(data.scale)

    theirs = SentenceTransformer(column.encoder, revision=column.revision, device="cpu")
    return {
        "dataset": name,
        "processor_has_bfloat16": has_bfloat16("cpu"),
        "threads": torch.get_num_threads(),
        "float32_texts_a_second": our_speed(column._replace(precision="float32"), texts),
        "bfloat16_texts_a_second": our_speed(column._replace(precision="bfloat16"), texts),
        "sentence_transformers": texts_a_second(theirs.encode, texts),
        "mean_move": moves.mean(),
        "largest_move": moves.max(),
    }


def main():
    warnings.filterwarnings("ignore", ".*far outside the training range")
    table = pd.DataFrame(map(measure, ["modality_norms", "brighter_eng"]))
    print(table.to_string())
    text = table.to_csv(index=False, float_format="%.4f")
    write_text(Path(__file__).parent / "results/encoding.csv", text)


if __name__ == "__main__":
    main()
