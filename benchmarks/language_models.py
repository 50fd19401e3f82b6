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
from cdlearn.features.schema import DEFAULT_ENCODERS, MULTILINGUAL, new_column
from cdlearn.methods.gp.kernel_ridge import fit_exact
from cdlearn.methods.references import ridge_predictions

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


@cache
def encoded(name, encoder=None):
    table, scale = items_of(name)
    options = {"text": "text", "encoder": encoder or DEFAULT_ENCODERS["text"], "kind": "ratings"}
    return cdlearn.datasets.read(table, labels=list(table.columns[2:]), scale=scale, **options)


def overall(scores, column):
    return rmse(scores[column][scores["label"] != "background"], 0)


def language_model():
    """RMSE by the five folds of `fit`. Ridge regression has the usual encoder's features."""
    for name in SIZES:
        without, with_it = (
            cdlearn.fit(encoded(name, encoder)).validation.scores
            for encoder in (None, f"{DEFAULT_ENCODERS['text']}+{LANGUAGE_MODEL}")
        )
        yield {
            "dataset": name,
            "items": SIZES[name][1],
            "ridge": overall(without, "ridge_rmse"),
            "without": overall(without, "rmse"),
            "with": overall(with_it, "rmse"),
            "ridge_with": overall(with_it, "ridge_rmse"),
        }


def together(embeddings, estimate, ratings, scale, n_items, rng):
    """Return the RMSE of a line, of the text and of both, on the items that they did not see."""
    train, test = np.split(rng.permutation(len(ratings)), [n_items])
    data = cdlearn.datasets.from_ratings(embeddings, ratings, scale)
    predictions = {"line": ridge_predictions(estimate[train], ratings[train], None, estimate[test])}
    of_both = {"n_with_units": 1, "encoder_widths": [embeddings.shape[1]]}
    for name, X, settings in (
        ("text", embeddings, {}),
        ("both", np.c_[estimate, embeddings], of_both),
    ):
        estimator = cdlearn.AnchoredCDL(scale=scale, random_state=0, **settings)
        estimator.fit(X[train], data.D[train], data.background[train])
        predictions[name] = estimator.predict_ratings(X[test])
    return {name: rmse(values.clip(*scale), ratings[test]) for name, values in predictions.items()}


def with_ratio(errors):
    means = pd.DataFrame(errors).mean()
    return {**means, "ratio": means["both"] / min(means["line"], means["text"])}


def simulated_estimates():
    """The estimate is one label's rating plus noise. Shuffled texts stand for ones of no use."""
    data = encoded("modality_norms")
    words = pd.concat([items_of("modality_norms", for_design)[0] for for_design in (True, False)])
    embeddings = embed(data.raw_columns[0], list(words["text"])).X
    for n_items, r, is_shuffled in product((60, 200, 600), (0.9, 0.5, 0), (False, True)):
        errors = []
        for draw in range({60: 40, 200: 10, 600: 5}[n_items]):
            rng = np.random.default_rng([1, draw])
            ratings = words.iloc[:, [2 + draw % 5]].to_numpy()
            noise = np.sqrt(1 - r**2) * rng.normal(size=ratings.shape)
            X = rng.permutation(embeddings) if is_shuffled else embeddings
            estimate = r * standardised(ratings) + noise
            errors.append(together(X, estimate, ratings, data.scale, n_items, rng))
        yield {"items": n_items, "r": r, "shuffled_texts": is_shuffled} | with_ratio(errors)


def published_estimates():
    """German familiarity norms, with the estimates that a large language model gave for them."""
    table = pd.read_excel(RAW / "familiarity_german_apertus.xlsx")
    table = table.dropna(subset=["Schroeder_2015", "de_logprob"]).drop_duplicates("word")
    embeddings = embed(new_column("text", "text", MULTILINGUAL), list(table["word"])).X
    estimate, ratings = (table[[name]].to_numpy(float) for name in ("de_logprob", "Schroeder_2015"))
    for n_items in (60, 200, 600):
        draws = map(np.random.default_rng, range(5))
        errors = [together(embeddings, estimate, ratings, (1, 7), n_items, rng) for rng in draws]
        yield {"items": n_items, "of": len(table)} | with_ratio(errors)


def run(parts, description):
    parts = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    warnings.simplefilter("ignore", UserWarning)
    for name in parser.parse_args().only:
        rows = []
        for row in parts[name]():
            print(
                pd.DataFrame([row]).round(3).to_csv(index=False, header=not rows),
                end="",
                flush=True,
            )
            rows.append(row)
        table = pd.DataFrame(rows).to_csv(index=False, float_format="%.4f")
        write_text(Path(__file__).parent / f"results/{name}.csv", table)


if __name__ == "__main__":
    run([prompts_and_layers, language_model, simulated_estimates, published_estimates], __doc__)
