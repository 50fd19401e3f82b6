"""What a small language model adds to a text's features, and what an estimate adds to a model.

Each part writes one file of benchmarks/results. Every set is shuffled once. Its first items choose
the prompt and the layers, and no other part sees them.
"""

import argparse
import warnings
from functools import cache
from itertools import product
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import torch
from rating_targets import ratings_of, rmse
from sklearn.metrics.pairwise import euclidean_distances

import cdlearn
from cdlearn._utils.files import write_text
from cdlearn.datasets.public.downloads import obtain
from cdlearn.datasets.public.pins import RAW
from cdlearn.datasets.public.registry import KNOWN_DATASETS
from cdlearn.features.embeddings.embed import embed
from cdlearn.features.embeddings.hub import find_files
from cdlearn.features.embeddings.pretrained import Pretrained
from cdlearn.features.scaling import standardised
from cdlearn.features.schema import new_column
from cdlearn.methods.gp.kernel_ridge import fit_exact

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# The numbers of items for the design, and for the scores.
SIZES = {
    "modality_norms": (250, 573),
    "brighter_eng": (200, 600),
    "usda_foods": (150, 500),
    "cs_norms": (0, 448),
    "worry_text": (0, 300),
}
PROMPTS = {
    "one word": 'This text: "{}" means in one word: "',
    "step by step": 'After thinking step by step, this text: "{}" means in one word: "',
    "names the labels": 'As to LABELS, this text: "{}" is in one word: "',
}
DEPTHS = {
    "end": [1],
    "5/6": [5 / 6],
    "1/3, 2/3, end": [1 / 3, 2 / 3, 1],
    "1/2, 2/3, 5/6": [1 / 2, 2 / 3, 5 / 6],
    "2/3, 5/6, end": [2 / 3, 5 / 6, 1],
}


@cache
def items_of(name, for_design=False):
    """Return a table of texts, groups and ratings, and the ratings' scale."""
    entry = KNOWN_DATASETS[name]
    build = resolve_name(f"cdlearn.datasets.{entry.builder}")
    data = build(*(obtain(RAW / file) for file in entry.files))
    table = pd.DataFrame(ratings_of(data), columns=data.label_names)
    table.insert(0, "text", data.raw[:, 0])
    table.insert(1, "group", table.index if data.groups is None else data.groups)
    table = table.drop_duplicates("text").sample(frac=1, random_state=0)
    n_design, n_scored = SIZES[name]
    rows = slice(n_design) if for_design else slice(n_design, n_design + n_scored)
    return table[rows].reset_index(drop=True), data.scale or (0, data.whole)


def gaussian_kernel(X):
    squared = euclidean_distances(standardised(X), squared=True)
    return np.exp(-0.5 * squared / squared.mean())


def held_out_error(K, Y):
    fits = [fit_exact(K, Y - Y.mean(axis=0), noise, None) for noise in np.logspace(-3, 1, 9)]
    return min(rmse(fit.held_out_residuals, 0) for fit in fits)


@torch.inference_mode()
def at_last_token(network, texts):
    """Return the states of all layers, of shape (texts, layers, width)."""

    def pool(layers, mask):
        return torch.stack(layers, dim=1)[torch.arange(len(mask)), :, mask.sum(dim=1) - 1]

    return torch.nn.functional.normalize(network.pooled(texts, pool, True), dim=2).numpy()


def prompts_and_layers():
    """Leave-one-out RMSE of kernel ridge on both encoders, over that on the usual one alone."""
    network = Pretrained(find_files(LANGUAGE_MODEL), "text").eval()
    for name in (name for name, (n_design, _) in SIZES.items() if n_design):
        table, _ = items_of(name, for_design=True)
        texts, ratings = list(table["text"]), table.iloc[:, 2:]
        usual = gaussian_kernel(embed(new_column("text", "text"), texts).X)
        alone = held_out_error(usual, ratings.to_numpy())
        for title, prompt in PROMPTS.items():
            prompt = prompt.replace("LABELS", ", ".join(ratings))
            states = at_last_token(network, [prompt.replace("{}", text) for text in texts])
            for layers, shares in DEPTHS.items():
                read = [round((states.shape[1] - 1) * share) for share in shares]
                K = (usual + gaussian_kernel(states[:, read].reshape(len(texts), -1))) / 2
                ratio = held_out_error(K, ratings.to_numpy()) / alone
                yield {"dataset": name, "prompt": title, "layers": layers, "ratio": ratio}


PARTS = {"prompts_and_layers": prompts_and_layers}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    warnings.simplefilter("ignore", UserWarning)
    for part in parser.parse_args().only:
        rows = []
        for row in PARTS[part]():
            print(row, flush=True)
            rows.append(row)
        table = pd.DataFrame(rows).to_csv(index=False, float_format="%.4f")
        write_text(Path(__file__).parent / f"results/{part}.csv", table)


if __name__ == "__main__":
    main()
