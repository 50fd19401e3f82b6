"""The paragraph on a model for a paper's methods section, with the works that it cites."""

from pathlib import Path

import numpy as np

from cdlearn.datasets.dataset import Dataset, label_names
from cdlearn.errors import counted, listing
from cdlearn.features.raw_columns import NOUNS, RawColumn
from cdlearn.methods.anchored._anchoring import item_estimates_of
from cdlearn.methods.foreign import unwrapped
from cdlearn.methods.gp.gaussian_process import GaussianProcessLDL
from cdlearn.model.card import Origin
from cdlearn.model.estimates import CONFIDENCE
from cdlearn.model.findings import scores_of_labels
from cdlearn.model.predictor import Predictor
from cdlearn.model.validation import LEVEL, Validation
from cdlearn.render.table import number
from cdlearn.selection.folds import OWN_SPLIT

# By the words with which the paragraph cites each.
_REFERENCES = {
    "Dempster et al., 1977": (
        "Dempster, A. P., Laird, N. M., & Rubin, D. B. (1977). Maximum likelihood from incomplete "
        "data via the EM algorithm. Journal of the Royal Statistical Society, Series B, 39(1)."
    ),
    "Efron, 1982": (
        "Efron, B. (1982). The jackknife, the bootstrap and other resampling plans. SIAM."
    ),
    "Geng, 2016": (
        "Geng, X. (2016). Label distribution learning. IEEE Transactions on Knowledge and Data "
        "Engineering, 28(7)."
    ),
    "Hoerl & Kennard, 1970": (
        "Hoerl, A. E., & Kennard, R. W. (1970). Ridge regression: Biased estimation for "
        "nonorthogonal problems. Technometrics, 12(1)."
    ),
    "Oquab et al., 2023": (
        "Oquab, M., et al. (2023). DINOv2: Learning robust visual features without supervision. "
        "arXiv:2304.07193."
    ),
    "Rasmussen & Williams, 2006": (
        "Rasmussen, C. E., & Williams, C. K. I. (2006). Gaussian processes for machine learning. "
        "MIT Press."
    ),
    "Reimers & Gurevych, 2019": (
        "Reimers, N., & Gurevych, I. (2019). Sentence-BERT: Sentence embeddings using Siamese "
        "BERT-networks. Proceedings of EMNLP-IJCNLP."
    ),
    "Tang & Jia, 2025": (
        "Tang, J., & Jia, Y. (2025). Concentration distribution learning from label distributions. "
        "Proceedings of ICML."
    ),
    "Vovk et al., 2005": (
        "Vovk, V., Gammerman, A., & Shafer, G. (2005). Algorithmic learning in a random world. "
        "Springer."
    ),
}
_ENCODER_PAPERS = {
    "sentence-transformers/": "Reimers & Gurevych, 2019",
    "facebook/dinov2": "Oquab et al., 2023",
}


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
    return paragraph, [work for citation, work in _REFERENCES.items() if citation in paragraph]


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
    if data.agreement is not None and data.votes is None:
        sentences.append("Each item's values were the means over its raters.")
    if data.label_gaps is not None:
        sentences.append(
            f"Missing values ({data.label_gaps.mean():.1%}) were estimated for training only, with "
            "the EM algorithm (Dempster et al., 1977)."
        )
    return sentences


def _on_features(data: Dataset, predictor: Predictor) -> list[str]:
    schema = predictor.features
    if schema.has_no_features:
        return []
    parts = []
    if not schema.names:
        parts.append(counted(data.X.shape[1], "number"))
    if numeric := schema.numeric_names:
        parts.append(f"{counted(len(numeric), 'number')} ({listing(numeric, 8)})")
    if schema.categories:
        parts.append(f"indicators for the levels of {listing(schema.categories)}")
    parts += map(_embedding_in_words, schema.raw_columns)
    sentences = [f"Each item was described by {', and by '.join(parts)}."]
    if data.gaps is not None and data.gaps.any():
        sentences.append("Gaps in the features were filled with the means of the training items.")
    return sentences


def _embedding_in_words(column: RawColumn) -> str:
    version = (
        f"revision {column.revision[:7]}" if column.revision else f"SHA-256 {column.digest!s:.12}"
    )
    cited = [paper for start, paper in _ENCODER_PAPERS.items() if column.encoder.startswith(start)]
    # A folder's path says nothing to a reader, and may hold the user's name.
    name = column.encoder if column.revision else Path(column.encoder).name
    if column.kind == "image":
        pooling = "pooled from its last layer"
    elif column.pooling:
        pooling = (
            f"its own vector ({column.pooling}) and the mean over the tokens of its last layer"
        )
    elif column.n_added:
        pooling = "the means over the tokens at a third, two thirds and the end of its depth"
    else:
        pooling = "the mean over the tokens of its last layer"
    return (
        f"{column.width:,} features of its {NOUNS[column.kind]} from the encoder {name} "
        f"({'; '.join([version, *cited])}), which were {pooling}"
    )


def _on_method(data: Dataset, predictor: Predictor, origin: Origin) -> list[str]:
    estimator = predictor.estimator
    original = unwrapped(estimator)
    regressor = getattr(original, "regressor_", None)
    if isinstance(regressor, GaussianProcessLDL):
        method = (
            "a Gaussian process (Rasmussen & Williams, 2006), whose kernel was learned by its "
            "marginal likelihood"
        )
    elif regressor is not None:
        method = f"the regressor {type(regressor).__name__}"
    elif estimator.abilities.takes_raw_inputs:
        method = "a linear layer, which was trained together with the encoder"
    else:
        method = f"the method {origin.method}"
    if estimator.abilities.gives_background:
        target = "concentration distributions (Tang & Jia, 2025)"
    else:
        target = "label distributions (Geng, 2016)"
    sentences = [f"The labels were represented as {target}, and predicted by {method}."]
    if predictor.features.has_no_features:
        sentences = [f"The labels were represented as {target}."]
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
            f", with each of {counted(validation.unit_numbers.max() + 1, 'group')} kept together"
        )
    scores = scores_of_labels(validation)
    means = scores.mean(numeric_only=True)
    on_average = " on average over the labels" if len(scores) > 1 else ""
    sentences = [
        f"Accuracy was estimated by {validation.scheme}{together}, with {CONFIDENCE:.0%} "
        "confidence intervals from the jackknife (Efron, 1982).",
        f"On {counted(len(validation.labels.rows), 'held-out item')}, the correlation was "
        f"{number(means['correlation'], 2)} and the RMSE in {validation.unit} was "
        f"{means['rmse']:.3g}{on_average}, against {number(means['ridge_correlation'], 2)} and "
        f"{means['ridge_rmse']:.3g} for a tuned ridge regression (Hoerl & Kennard, 1970) and an "
        f"RMSE of {means['training_mean_rmse']:.3g} for the training mean.",
    ]
    if validation.hits is not None:
        sentences.append(
            f"Conformal {LEVEL:.0%} prediction intervals (Vovk et al., 2005), calibrated on the "
            f"held-out errors of the training items, held {np.nanmean(validation.hits):.0%} of the "
            "held-out values."
        )
    return sentences
