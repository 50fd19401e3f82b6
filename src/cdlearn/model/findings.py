"""What there is to say of a fitted model: findings, and the methods paragraph of a paper."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn._utils.distances import kl
from cdlearn.datasets.dataset import Dataset, blank_marks, feature_schema, label_names
from cdlearn.errors import counted, in_a_sentence, listing
from cdlearn.features.schema import NOUNS, RawColumn
from cdlearn.methods.abilities import Estimator
from cdlearn.methods.adapters.foreign import unwrapped
from cdlearn.methods.adapters.network import Network
from cdlearn.methods.anchored.base import item_estimates_of
from cdlearn.methods.gp.gaussian_process import GaussianProcessLDL
from cdlearn.model.folds import OWN_SPLIT
from cdlearn.model.predictor import Predictor
from cdlearn.model.storage import Origin
from cdlearn.model.validation import (
    BETTER,
    CONFIDENCE,
    FEW_ITEMS,
    LEVEL,
    NO_BETTER,
    TOO_FEW,
    Validation,
    mean_of,
)
from cdlearn.notes import Note, warning
from cdlearn.render.bibliography import in_text, references
from cdlearn.render.table import number

# What there is to say of a fitted model, in sentences.

_FEW_ANCHORS = 10


def scores_of_labels(validation: Validation) -> pd.DataFrame:
    """Return the scores without the background's."""
    return validation.scores.head(len(label_names(validation.data)))


def digits_for(scores: pd.DataFrame) -> int:
    """Return the decimals that show three digits of a typical error, but at least two."""
    typical = scores["training_mean_rmse"].median()
    return 2 if not typical > 1e-9 else int(np.clip(np.ceil(-np.log10(typical)) + 2, 2, 6))


def with_limits(row: pd.Series, name: str, digits: int) -> str:
    """Return a score with its confidence interval."""
    value, low, high = (number(row[name + end], digits) for end in ("", "_low", "_high"))
    return f"{value} [{low}, {high}]"


def findings_on(validation: Validation) -> list[Note]:
    """Give the verdict on each label, and say how far the predictions shrink and intervals hold."""
    scores = scores_of_labels(validation)
    sentences = {
        "against-ridge": _against_ridge(scores),
        "shrinkage": _shrinkage(scores),
        "coverage": on_coverage(validation),
    }
    others = [Note(code, text) for code, text in sentences.items() if text]
    return [*_verdicts(scores), *_on_combining(validation), *others]


def names_of_sources(data: Dataset) -> dict[str, str]:
    """Return what to call the keys of `Validation.alone`."""
    schema = feature_schema(data)
    columns = listing([*schema.numeric_names, *schema.categories], 3)
    nouns = dict.fromkeys(NOUNS[column.kind] for column in data.raw_columns)
    return {
        "columns_alone": f"a straight line through {columns}",
        "encoder_alone": f"the {' and '.join(nouns)} alone",
    }


def _on_combining(validation: Validation) -> list[Note]:
    """Say whether columns and texts together beat the better of the two alone."""
    if not validation.alone:
        return []
    rows, true, predicted, _ = validation.labels
    errors = {
        name: np.nanmean((values - true) ** 2, axis=1) for name, values in validation.alone.items()
    }
    best = min(errors, key=lambda name: errors[name].mean())
    ours = np.nanmean((predicted - true) ** 2, axis=1)
    gain = mean_of(errors[best] - ours, validation.group_numbers[rows])
    names = names_of_sources(validation.data)
    rivals = ", and ".join(f"{errors[name].mean() ** 0.5:.3g} for {names[name]}" for name in errors)
    figures = f"The RMSE is {ours.mean() ** 0.5:.3g} with both, {rivals}."
    if gain.low > 0:
        return [Note("combination-helps", f"The combination is better than either part. {figures}")]
    if gain.high < 0:
        opening = f"The combination is worse than {names[best]}."
        return [warning("combination-is-worse", f"{opening} {figures}")]
    opening = f"Within chance, the combination adds nothing to {names[best]}."
    return [Note("combination-adds-nothing", f"{opening} {figures}")]


def _verdicts(scores: pd.DataFrame) -> Iterator[Note]:
    better, no_better, too_few = (
        listing(scores["label"][scores["verdict"] == verdict], 25)
        for verdict in (BETTER, NO_BETTER, TOO_FEW)
    )
    n_items = scores["n"].max()
    if better:
        which = "every label" if len(scores) > 3 and not (no_better or too_few) else better
        yield Note("better", f"It predicts {which} better than the training mean does.")
    if no_better and better:
        yield Note("no-better", f"Within chance, it does no better on {no_better}.")
    elif no_better:
        yield warning(
            "no-better",
            f"Within chance, it does no better than the training mean on {no_better}. It may have "
            "learned nothing.",
        )
    if too_few:
        text = f"There are too few items to tell whether it beats the training mean on {too_few}."
        yield Note("too-few-items", text, "note" if better else "warning")
    elif n_items < FEW_ITEMS:
        yield Note(
            "few-items",
            f"{counted(n_items, 'item')} are too few to tell by how much: see the confidence "
            "intervals.",
        )


def _against_ridge(scores: pd.DataFrame) -> str:
    ratios = (scores["rmse"] / scores["ridge_rmse"].where(scores["ridge_rmse"] > 1e-6)).dropna()
    if ratios.empty:
        return ""
    if len(ratios) == 1:
        return f"Its RMSE is {ratios.item():.2f} times that of ridge regression."
    return (
        f"Its RMSE is below that of ridge regression on {(ratios < 1).sum()} of "
        f"{counted(len(ratios), 'label')}. For the median label, its RMSE is "
        f"{ratios.median():.2f} times that of ridge regression."
    )


def _shrinkage(scores: pd.DataFrame) -> str:
    spreads = scores["spread"].dropna()
    if spreads.empty:
        return ""
    shares = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (spreads.min(), spreads.max())))
    sentence = f"The predictions' standard deviation is {shares} of the true one."
    if spreads.min() < 0.9:
        sentence += (
            " So extreme items get too mild a value: for statistics on predicted ratings, use "
            "`analyse`."
        )
    return sentence


def on_coverage(validation: Validation) -> str:
    """Say how often the intervals of the held-out ratings hold, if there are any."""
    if validation.hits is None:
        if np.isnan(validation.background_coverage):
            return ""
        return (
            f"The {LEVEL:.0%} intervals hold {validation.background_coverage:.0%} of the "
            "backgrounds."
        )
    hits = validation.hits
    sentence = f"The {LEVEL:.0%} intervals hold {np.nanmean(hits):.0%} of the held-out ratings"
    complete = hits[np.isfinite(hits).all(axis=1)]
    if hits.shape[1] == 1 or len(complete) < FEW_ITEMS:
        return f"{sentence}."
    return f"{sentence}, and all labels at once for {complete.all(axis=1).mean():.0%} of the items."


def on_divergences(validation: Validation) -> list[Note]:
    """Say how far the model's KL is below the training mean's, if that is beyond chance."""
    values = validation.distributions
    ours = np.array(list(map(kl, values.true, values.predicted)))
    baseline = np.array(list(map(kl, values.true, values.training_mean)))
    gain = mean_of(baseline - ours, validation.group_numbers[values.rows])
    if not gain.low > 1e-12:
        return []
    return [
        Note("kl-gain", f"Its KL is {gain.value / baseline.mean():.1%} below the training mean's.")
    ]


def background_level(estimator: Estimator, data: Dataset, n_anchors: int) -> str:
    """Say what set the background's level.

    `n_anchors` leaves out all-zero rows, which say nothing of the others.
    """
    no_anchors = (
        "There are no anchors, so the level may be far off. Rating ten items in absolute terms "
        "mends that."
    )
    if not estimator.abilities.gives_background:
        basis = "the mean of the known ones." if n_anchors else f"an assumption. {no_anchors}"
        return f"This method predicts no background: every item gets the same one, which is {basis}"
    if not estimator.abilities.takes_backgrounds:
        return (
            "This method takes no anchors. Its background comes from how it is trained, so the "
            "level may be far off."
        )
    if n_anchors:
        opening = "The background's level was learned from"
        n_with_distribution = (~blank_marks(data)).sum()
        if n_anchors == n_with_distribution:
            return f"{opening} all {len(data.X)} rows, since each has a known background."
        doubt = " With so few, it is rough." if n_anchors < _FEW_ANCHORS else ""
        return (
            f"{opening} the {n_anchors} anchors, which are assumed to be typical of the other "
            f"rows.{doubt}"
        )
    bases = {"prior": "is the prior that you gave", "scale": "rests only on what the scale allows"}
    source = getattr(unwrapped(estimator), "background_source_", "")
    return f"The background's level {bases.get(source, 'is an assumption')}. {no_anchors}"


# The paragraph on a model for a paper's methods section, with the works that it cites.

_ENCODER_PAPERS = {"sentence-transformers/": "reimers2019", "facebook/dinov2": "oquab2024"}


def methods_paragraph(
    data: Dataset, predictor: Predictor, origin: Origin, validation: Validation | None
) -> tuple[str, list[str]]:
    """Return the paragraph, and its references."""
    sentences = [
        *_on_data(data, predictor),
        *_on_features(data, predictor),
        *_on_method(data, predictor, origin),
        *(
            _on_validation(validation)
            if validation
            else ["No prediction of new items was checked."]
        ),
        f"The final model was fitted on all items, with cdlearn {origin.version} and seed "
        f"{origin.seed}.",
    ]
    paragraph = " ".join(sentences)
    return paragraph, references(paragraph)


def _on_data(data: Dataset, predictor: Predictor) -> list[str]:
    units = predictor.labels
    names = listing(label_names(data), 25)
    is_rated = data.background is not None and np.isfinite(data.background).all()
    if data.votes is not None and not is_rated:
        what = f"votes for {names}"
    elif units.scale and is_rated:
        what = f"ratings of {names} on a scale from {units.scale_in_words()}"
    elif units.whole:
        what = f"the amounts of {names}, as parts of {units.whole:g}"
    else:
        what = f"the shares of {names}"
    source = f" ({data.source})" if data.source else ""
    sentences = [f"The data{source} comprised {counted(len(data.X), 'item')} with {what}."]
    if dropped := (data.reading or {}).get("drop_raters"):
        sentences.append(f"The answers of {counted(len(dropped), 'rater')} were left out.")
    sentences += _on_raters(data)
    if data.label_gaps is not None:
        sentences.append(
            f"Missing values ({data.label_gaps.mean():.1%}) were estimated for training only, with "
            f"the EM algorithm ({in_text('dempster1977')})."
        )
    return sentences


def _on_raters(data: Dataset) -> list[str]:
    if data.agreement is None:
        return []
    sentences = []
    if data.n_raters is not None:
        sizes = data.n_raters[data.n_raters > 0]
        span = f"{sizes.min()} to " if np.ptp(sizes) else ""
        in_all = f", of {len(data.raters):,} in all" if data.raters and data.votes is None else ""
        sentences.append(
            f"Each rating was the mean of {span}{counted(sizes.max(), 'rater')}{in_all}."
        )
    reliabilities = [
        f"{value:.2f} for {name}"
        for name, value in zip(label_names(data), data.agreement, strict=True)
        if np.isfinite(value)
    ]
    if reliabilities:
        sentences.append(
            f"The reliability of the raters' means (ICC) was {in_a_sentence(reliabilities)}."
        )
    return sentences


def _on_features(data: Dataset, predictor: Predictor) -> list[str]:
    schema = predictor.features
    if schema.has_no_features:
        return []
    parts = []
    if not schema.input_names:
        parts.append(counted(data.X.shape[1], "number"))
    if numeric := schema.numeric_names:
        parts.append(f"{counted(len(numeric), 'number')} ({listing(numeric, 8)})")
    if schema.categories:
        parts.append(f"indicators for the levels of {listing(schema.categories)}")
    if getattr(predictor.estimator, "inputs", None) == "raw":  # a network that sees nothing else
        parts = []
    parts += [
        _embedding_in_words(part) for whole in schema.raw_columns for part in whole.by_encoder
    ]
    sentences = [f"Each item was described by {', and by '.join(parts)}."]
    if data.gaps is not None and data.gaps.any():
        sentences.append("Gaps in the features were filled with the means of the training items.")
    return sentences


def _embedding_in_words(column: RawColumn) -> str:
    if not column.width:
        return f"its {NOUNS[column.kind]}"
    version = (
        f"revision {column.revision[:7]}" if column.revision else f"SHA-256 {column.digest!s:.12}"
    )
    cited = [
        in_text(paper)
        for start, paper in _ENCODER_PAPERS.items()
        if column.encoder.startswith(start)
    ]
    # A folder's path says nothing to a reader, and may hold the user's name.
    name = column.encoder if column.revision else Path(column.encoder).name
    if column.kind == "image":
        how = "its last layer, pooled over the picture"
    elif column.prompt:
        prompt = column.prompt.replace("{}", "…")
        how = f"its last layer's state at the last token of the prompt '{prompt}'"
    elif column.pooling:
        how = f"its own sentence vector ({column.pooling}), and its mean token in the last layer"
    elif column.n_added:
        how = "its token vectors, averaged within each of three evenly spaced layers"
    else:
        how = "its token vectors in the last layer, averaged"
    return (
        f"the pretrained model {name} ({'; '.join([version, *cited])}), which turned the "
        f"{NOUNS[column.kind]} into {column.width:,} numbers: {how}"
    )


def _on_method(data: Dataset, predictor: Predictor, origin: Origin) -> list[str]:
    estimator = predictor.estimator
    original = unwrapped(estimator)
    regressor = getattr(original, "regressor_", None)
    if isinstance(regressor, GaussianProcessLDL):
        method = (
            f"a Gaussian process ({in_text('rasmussen2006')}), whose kernel was learned by its "
            "marginal likelihood"
        )
    elif regressor is not None:
        method = f"the regressor {type(regressor).__name__}"
    elif isinstance(original, Network):
        method = f"the network {origin.method} ({original.summary_})"
    elif estimator.abilities.takes_raw_inputs:
        method = "a linear layer, which was trained together with the encoder"
    else:
        method = f"the method {origin.method}"
    if estimator.abilities.gives_background:
        target = f"concentration distributions ({in_text('tang2025')})"
    else:
        target = f"label distributions ({in_text('geng2016')})"
    sentences = [f"The labels were rescaled to {target}, and predicted by {method}."]
    if predictor.features.has_no_features:
        sentences = [f"The labels were rescaled to {target}."]
    if not estimator.abilities.gives_background and predictor.labels.has_units:
        sentences.append("Every item was given the same total.")
    elif origin.n_anchors == 0:
        sentences.append("No absolute values were shown to it, so their level is an assumption.")
    elif (items := item_estimates_of(original)) and items.link == "learned":
        sentences.append(
            f"For {origin.n_anchors} items it was also shown ratings from "
            f"{predictor.labels.scale_in_words()}. A Bayesian linear regression on those "
            "turned every item's votes into ratings."
        )
    elif origin.n_anchors is not None and origin.n_anchors < len(data.X):
        sentences.append(
            f"It was shown absolute values for {counted(origin.n_anchors, 'item')}, and shares for "
            "the others."
        )
    return sentences


def _on_validation(validation: Validation) -> list[str]:
    grouping = validation.grouping
    together = ""
    if grouping.are_twins:
        together = ", with identical or nearly identical items kept together"
    elif grouping.groups is not None and validation.scheme != OWN_SPLIT:
        together = (
            f", with each of {counted(validation.group_numbers.max() + 1, 'group')} kept together"
        )
    scores = scores_of_labels(validation)
    digits = digits_for(scores)
    of_labels = [
        f"{row['label']}, r = {with_limits(row, 'correlation', 2)}, MAE = "
        f"{with_limits(row, 'mae', digits)}, RMSE = {with_limits(row, 'rmse', digits)} (ridge "
        f"{number(row['ridge_rmse'], digits)}, mean {number(row['training_mean_rmse'], digits)})"
        for _, row in scores.iterrows()
    ]
    sentences = [
        f"Accuracy was estimated by {validation.scheme}{together}, with {CONFIDENCE:.0%} "
        f"confidence intervals from the jackknife ({in_text('efron1982')}), and compared with the "
        f"RMSE of a tuned ridge regression ({in_text('hoerl1970')}) and of the training mean.",
        f"On {counted(len(validation.labels.rows), 'held-out item')}, with errors in "
        f"{validation.unit}, the results were: {'; '.join(of_labels)}.",
    ]
    if validation.hits is not None:
        sentences.append(
            f"Conformal {LEVEL:.0%} prediction intervals ({in_text('vovk2005')}), calibrated on "
            f"the held-out errors of the training items, held {np.nanmean(validation.hits):.0%} "
            "of the held-out values."
        )
    return sentences
