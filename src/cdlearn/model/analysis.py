"""A linear regression that may use predicted ratings, by predict-then-debias.

Predictions shrink towards the mean, and their errors follow other variables, so a regression that
takes them for ratings is biased. The rated items show by how much.
"""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.own.reading import Source
from cdlearn.errors import InputError, counted
from cdlearn.io.options import ReadOptions, Scope, takes_reading_options
from cdlearn.model.formula import RATED_FOR_A_TERM, Regression, regression_of
from cdlearn.notes import Note
from cdlearn.render.table import Table, number

FEWEST_RATED = 30
FEWEST_GROUPS = 20
_RESAMPLES = 2000
_CELLS_AT_ONCE = 4_000_000
_MOSTLY_SOLVED = 0.99  # of the resamples
# Rated items are plainly unlike the rest from so many standard errors, and standard deviations.
_CLEAR = 4
_LARGE = 0.2


class Analysis(NamedTuple):
    """The terms' estimates, and what they rest on."""

    table: pd.DataFrame
    notes: Sequence[Note]


@takes_reading_options(Scope.FILE)
def analyse(
    table: Source | Sequence[Source],
    formula: str,
    predicted: Mapping[str, str] | None = None,
    level: float = 0.95,
    seed: int = 0,
    *,
    group: str | None = None,
    id: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Estimate a mean, a difference or a linear regression from rated and predicted values.

    The estimate is that from the rated items, plus λ times the difference that predictions make
    between all items and the rated ones. λ minimises its variance, so poor predictions do
    no harm. The rated items must be a random sample of all, and their predictions held-out ones.

    Parameters
    ----------
    table : DataFrame or path, or a list of them
        A row for each item. Further tables add the columns that the first lacks, joined on the id.
    formula : str
        As in R: "valence ~ 1" is a mean, "valence ~ kind" a difference, and "rt ~ valence + length"
        a regression. A name with spaces goes in backticks.
    predicted : mapping or None, default=None
        For each rated column, which is empty where unrated, the column of its predictions. None
        takes every column LABEL_predicted, as `Model.item_ratings` writes them. A value whose
        LABEL_source is "estimated" counts as unrated.
    level : float, default=0.95
        The confidence level.
    seed : int, default=0
        It decides the bootstrap's resamples.
    group : str or None, default=None
        The column of groups, which are resampled whole. None takes one named group, unless the
        formula uses it.
    id : str or None, default=None
        The column on which several tables are joined. None is the first table's first.
    **options

    Returns
    -------
    DataFrame
        A row for each term, with its `estimate`, `low` and `high`. The columns that start with
        `rated_` use the rated items alone, and those with `naive_` take predictions for ratings.

    Raises
    ------
    InputError
        If the rated items are too few, or plainly unlike the rest.

    References
    ----------
    Kluger, Lu, Zrnic, Wang and Bates (2025), "Prediction-powered inference with imputed covariates
    and nonuniform sampling", arXiv:2501.18577.

    Examples
    --------
    >>> import cdlearn, numpy as np, pandas as pd
    >>> true, error = np.random.default_rng(0).normal([5, 0], [1, 0.3], (1000, 2)).T
    >>> words = pd.DataFrame({"valence": true, "guess": true + error + 1})
    >>> words.loc[100:, "valence"] = np.nan
    >>> mean = cdlearn.analyse(words, "valence ~ 1", predicted={"valence": "guess"})
    >>> mean[["estimate", "naive_estimate"]].round().values.tolist()
    [[5.0, 6.0]]
    """
    return analysis(table, formula, predicted, level, seed, group, id, options).table


def analysis(
    table: Source | Sequence[Source],
    formula: str,
    predicted: Mapping[str, str] | None,
    level: float,
    seed: int,
    group: str | None,
    id: str | None,
    options: Mapping[str, Any],
) -> Analysis:
    """Do as `analyse` does, and also return what `cdlearn analyse` says."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"{option('level')} must lie between 0 and 1; got {level!r}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"{option('seed')} must be a whole number from 0; got {seed!r}.")
    given = ReadOptions.from_keywords(options, Scope.FILE)
    regression = regression_of(table, formula, predicted, group, id, given)
    _refuse_too_few(regression)
    _refuse_unlike(regression)
    return Analysis(_estimates(regression, level, int(seed)), regression.notes)


def in_words(table: pd.DataFrame, formula: str, level: float) -> str:
    """Set out what `analyse` returns, for a terminal."""

    def cell(row: pd.Series, prefix: str) -> str:
        width = row["high"] - row["low"]
        digits = int(np.clip(2 - np.floor(np.log10(width)), 0, 12)) if width > 0 else 3
        value, low, high = (
            number(row[prefix + end], digits) for end in ("estimate", "low", "high")
        )
        return f"{value} [{low}, {high}]"

    headings = {"": "Debiased", "rated_": "Rated items alone", "naive_": "Naive"}
    rows = [[str(term), *(cell(row, one) for one in headings)] for term, row in table.iterrows()]
    title = f"{formula}, with {100 * level:g}% confidence intervals"
    shown = Table(title, "", table, ["Term", *headings.values()], rows).text()
    return (
        f"{shown}\nReport the debiased ones, which hold if the rated items are a random sample."
        "\nThe naive ones take predictions for ratings, so their intervals are not valid."
    )


def _refuse_too_few(regression: Regression) -> None:
    n_rated = len(regression.rated)
    needed = max(FEWEST_RATED, RATED_FOR_A_TERM * len(regression.terms))
    if n_rated < needed:
        raise InputError(
            f"{counted(n_rated, 'item')} are rated, and a valid interval for "
            f"{counted(len(regression.terms), 'term')} needs {needed}. Have more items rated, "
            "chosen at random."
        )
    if (n_groups := regression.n_rated_units) < FEWEST_GROUPS:
        raise InputError(
            f"The rated items come from {counted(n_groups, 'group')}, and a valid interval needs "
            f"{FEWEST_GROUPS}. If these groups are all that you ask about, make them a term of the "
            "formula instead."
        )
    for term, column in zip(regression.terms, regression.rated.T, strict=False):
        counts = np.unique(column, return_counts=True)[1]
        if len(counts) == 2 and counts.min() < RATED_FOR_A_TERM:
            raise InputError(
                f"The term {term} rests on {counted(counts.min(), 'rated item')}, and needs "
                f"{RATED_FOR_A_TERM}. Have more rated, or merge some levels."
            )
    regressors = regression.rated[:, :-1]
    lengths = np.maximum(np.linalg.norm(regressors, axis=0), 1e-300)
    if np.linalg.matrix_rank(regressors / lengths, 1e-7) < len(regression.terms):
        raise InputError(
            "Among the rated items, one term of the formula follows from the others, or never "
            "varies. Leave it out."
        )


def _refuse_unlike(regression: Regression) -> None:
    """Compare the centre and the spread of all that is known of both kinds of item."""
    is_rated = regression.is_rated
    if is_rated.all():
        return
    values = regression.predicted
    # Predictions that hardly vary differ by their folds, so the ratings give the yardstick.
    spreads = np.maximum(values.std(axis=0), regression.rated.std(axis=0))
    deviations = np.abs(values - values.mean(axis=0))
    contrast = np.where(is_rated, 1 / is_rated.sum(), -1 / (~is_rated).sum())
    for measured, words in ((values, ("lower", "higher")), (deviations, ("less", "more"))):
        differences = contrast @ measured
        # Centred within each kind, or the difference itself would count as noise.
        within = contrast[:, None] * (measured - _means_by_kind(measured, is_rated))
        by_unit = np.linalg.norm(_sums_by_unit(within, regression.units), axis=0)
        errors = np.maximum(by_unit, measured.std(axis=0) * np.linalg.norm(contrast))
        is_unlike = np.abs(differences) > np.maximum(_CLEAR * errors, _LARGE * spreads) + 1e-9
        if is_unlike.any():
            place = int(is_unlike.argmax())
            name = [*regression.terms, regression.response][place]
            word = words[int(differences[place] > 0)]
            how = f"are {word}" if measured is values else f"vary {word}"
            raise InputError(
                f"The rated items are unlike the rest: they {how} in {name}. So they cannot show "
                "how far the predictions err on the rest. Have a random sample of all items "
                "rated, or analyse the rated ones alone."
            )


def _means_by_kind(values: Array, is_rated: Array) -> Array:
    return np.where(
        is_rated[:, None], values[is_rated].mean(axis=0), values[~is_rated].mean(axis=0)
    )


def _sums_by_unit(values: Array, units: Array, n_units: int = 0) -> Array:
    return np.column_stack([np.bincount(units, column, n_units) for column in values.T])


class _Sample(NamedTuple):
    """Some items, as what least squares needs of each unit that is resampled."""

    products: Array  # (units, terms × (terms + 1))
    back: Array  # from the coefficients of the orthonormal regressors to those of the terms

    @classmethod
    def of(cls, rows: Array, units: Array, n_units: int, back: Array) -> "_Sample":
        """`rows` has the terms and then the response."""
        regressors = rows[:, :-1] @ back
        both = np.column_stack([regressors, rows[:, -1]])
        sums = [_sums_by_unit(one[:, None] * both, units, n_units) for one in regressors.T]
        return cls(np.hstack(sums), back)

    def coefficients(self, counts: Array) -> Array:
        """Return those of each resample, which takes each unit so many times, or NaN."""
        n_terms = len(self.back)
        sums = (counts @ self.products).reshape(len(counts), n_terms, n_terms + 1)
        sizes = np.linalg.eigvalsh(sums[..., :-1])
        is_solvable = sizes[:, 0] > 1e-11 * sizes[:, -1]
        solutions = np.full((len(counts), n_terms), np.nan)
        solvable = sums[is_solvable]
        solutions[is_solvable] = np.linalg.solve(solvable[..., :-1], solvable[..., -1:])[..., 0]
        return solutions @ self.back.T


def _resamples(n_units: int, seed: int) -> Iterator[Array]:
    """Yield how often each unit is drawn, for some resamples at a time. The first takes all."""
    yield np.ones((1, n_units))
    rng = np.random.default_rng(seed)
    at_once = max(1, _CELLS_AT_ONCE // n_units)
    for start in range(0, _RESAMPLES, at_once):
        draws = rng.integers(n_units, size=(min(at_once, _RESAMPLES - start), n_units))
        yield np.array([np.bincount(drawn, minlength=n_units) for drawn in draws], dtype=float)


def _estimates(regression: Regression, level: float, seed: int) -> pd.DataFrame:
    is_rated, units = regression.is_rated, regression.units
    n_units = units.max() + 1
    # A date or a count of millions among the terms would otherwise cost all the digits.
    back = np.linalg.inv(np.linalg.qr(regression.rated[:, :-1], mode="r"))
    filled = regression.predicted.copy()
    filled[is_rated] = regression.rated
    samples = [
        _Sample.of(regression.rated, units[is_rated], n_units, back),
        _Sample.of(regression.predicted[is_rated], units[is_rated], n_units, back),
        _Sample.of(regression.predicted, units, n_units, back),
        _Sample.of(filled, units, n_units, back),
    ]
    # Each has a row for the items as they are, and then one for each resample.
    rated, of_rated, of_all, naive = np.concatenate(
        [[one.coefficients(counts) for one in samples] for counts in _resamples(n_units, seed)],
        axis=1,
    )
    if np.isnan(rated[:, 0]).mean() > 1 - _MOSTLY_SOLVED:
        raise InputError(
            "A term of the formula rests on very few rated items or groups. Have more rated, or "
            "leave it out."
        )
    correction = of_all - of_rated
    if np.isnan(correction[:, 0]).mean() > 1 - _MOSTLY_SOLVED:  # the predictions hardly vary
        correction = np.zeros_like(rated)
    ours = rated + _best_weights(rated[1:], correction[1:]) * correction
    n_rated = regression.n_rated_units
    parts = [
        _with_limits(ours, n_rated, level),
        _with_limits(rated, n_rated, level).add_prefix("rated_"),
        _with_limits(naive, n_units, level).add_prefix("naive_"),
    ]
    return pd.concat(parts, axis=1).set_axis(pd.Index(regression.terms, name="term"))


def _best_weights(estimates: Array, corrections: Array) -> Array:
    """Return for each term the λ for which estimate + λ · correction varies least."""
    estimates = estimates - np.nanmean(estimates, axis=0)
    corrections = corrections - np.nanmean(corrections, axis=0)
    # Where all items are rated, the corrections are mere rounding.
    floor = 1e-12 * np.nanmean(estimates**2, axis=0) + 1e-300
    return -np.nanmean(estimates * corrections, axis=0) / (
        np.nanmean(corrections**2, axis=0) + floor
    )


def _with_limits(values: Array, n_units: int, level: float) -> pd.DataFrame:
    """The bootstrap's variance is too small by the numbers that were fitted: the terms, and λ."""
    freedom = max(n_units - values.shape[1] - 1, 1)
    errors = np.nanstd(values[1:], axis=0) * np.sqrt(n_units / freedom)
    margins = stdtrit(freedom, (1 + level) / 2) * errors
    estimates = values[0]
    return pd.DataFrame(
        {"estimate": estimates, "low": estimates - margins, "high": estimates + margins}
    )
