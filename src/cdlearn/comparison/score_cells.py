"""The cells of a printed table of scores, and its rows and columns that only sum up others."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.comparison.design import SCORE_COLUMNS
from cdlearn.errors import InputError, listing
from cdlearn.io.grid import rounds_to
from cdlearn.io.numbers import is_missing, is_percent
from cdlearn.io.table import UNCALCULATED, FileTable, cell_text, name_key
from cdlearn.notes import Note

# Scores as papers print them: with a spread, a rank or a mark of significance, or a word where a
# run failed.

_MARKUP = re.compile(r"\\(?:textbf|mathbf|underline|bf|emph)\b|[${}]|^[*_]+|_+$")
_ANNOTATED = re.compile(
    r"([-+−]?[\d.,]+(?:e[-+]?\d+)?\s*%?)\s*(?:±|\+/?-|\\pm|[(\[*†‡•●◦○∘↑↓^]).*", re.IGNORECASE
)
# As in 9.1*10^-4, 9.1 \times 10^{-4} or 9.1×10⁻⁴.
_POWER_OF_TEN = re.compile(
    r"(?<=\d)\s*(?:[*×x·⋅]|\\times|\\cdot)\s*10(?:\s*(?:\^|\*\*)\s*\(?([-+−]?\d+)\)?|([⁻⁺]?[⁰¹²³⁴-⁹]+))"
)
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)


def without_annotations(table: FileTable) -> FileTable:
    """Return the table with only the leading number of cells such as 91.2±1.1."""
    return replace(table, columns=[_leading_numbers(cells) for cells in table.columns])


def score_values(table: FileTable, bare: FileTable, columns: list[int], notes: list[Note]) -> Array:
    """Return the scores in these columns.

    `bare` is the table without annotations. Infinity is a real score, and a word such as OOM a
    missing one.
    """
    cells = np.column_stack([bare.columns[column].astype(object) for column in columns])
    texts = np.vectorize(cell_text, otypes=[object])(cells)
    is_infinite = np.vectorize(lambda text: bool(_INFINITY.fullmatch(text)))(texts)
    is_word = np.vectorize(_is_word)(texts) & ~is_infinite
    if failures := listing(dict.fromkeys(texts[is_word])):
        notes.append(Note("failed-scores", f"Read as missing scores: {failures}."))
    of_text = [table.columns[c] for c in columns if table.columns[c].dtype == object]
    if any(_ANNOTATED.fullmatch(_plain(cell_text(cell))) for cells in of_text for cell in cells):
        notes.append(
            Note(
                "leading-numbers",
                "Of a cell such as 91.2±1.1 or 91.2(3), the leading number is the score.",
            )
        )
    cells[is_infinite | is_word] = ""
    plain = replace(bare, names=[bare.names[column] for column in columns], columns=list(cells.T))
    values = plain.numbers(range(len(columns)))
    has_sign = np.vectorize(is_percent)(texts)
    if (
        has_sign.any()
        and (bare_cells := ~has_sign & (values > 1) & has_sign.any(axis=1, keepdims=True)).any()
    ):
        row, place = np.argwhere(bare_cells)[0]
        raise InputError(
            f"{plain.where(row, place)}: this score has no percent sign, but others in its row do."
        )
    values[is_infinite] = [
        -np.inf if text.startswith("-") else np.inf for text in texts[is_infinite]
    ]
    return values


def _is_word(text: str) -> bool:
    return text == "#DIV/0!" or not (
        is_missing(text) or text == UNCALCULATED or any(map(str.isdigit, text))
    )


def holds_no_score(table: FileTable, column: int) -> bool:
    """A method that failed on most data sets still has scores."""
    texts = list(map(cell_text, table.columns[column]))
    return table.is_text(column) and not (
        np.isfinite(table.floats(column)).any() and _few_words(texts)
    )


def _few_words(texts: list[str]) -> bool:
    return len(set(filter(_is_word, texts))) in (1, 2)


def _leading_numbers(cells: Array) -> Array:
    def bare(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        text = _plain(cell)
        return found[1].strip() if (found := _ANNOTATED.fullmatch(text)) else text

    if cells.dtype == object:
        return np.array(list(map(bare, cells)), dtype=object)
    return cells


def _plain(text: str) -> str:
    return _POWER_OF_TEN.sub(_as_exponent, _MARKUP.sub("", text).strip())


def _as_exponent(power: re.Match[str]) -> str:
    return "e" + unicodedata.normalize("NFKC", power[1] or power[2]).replace("−", "-")


# Rows and columns of a table of scores that are no data set or method.
#
# One of them can turn a test's conclusion.

_SPREADS = r"sd|std|stdev|stddev|se|sem|stderr|dev|deviation|variance|ci"
_SUMMARY = re.compile(
    rf"(av[eg]?|average|mean|geomean|median|rank|ranking|win|won|tie|loss|losse|wtl|total|sum|overall|count|best"
    rf"|friedman|pvalue|mittelwert|durchschnitt|avgrank|meanrank|averagerank|{_SPREADS})s?"
)
_FILLER = re.compile(
    r"(no|of|n|s|number|times|score|accuracy|acc|error|all|data|set|dataset|over|across|per|and|1st|first|top|\d+"
    r"|place|geometric|arithmetic|standard|weighted|macro|micro|value|result)s?"
)
_SIZE = re.compile(
    r"(param|parameter|[gmt]?flop|[gm]?mac|size|latency|throughput|memory|fps|runtime|time|cost|year|epoch)s?"
)
_UNIT = re.compile(
    r"[kmgb]b?|m?s|sec|seconds|h|million|billion|model|number|num|no|n|of|in|training|inference"
)
_BASELINES = {"mean", "median", "average", "best"}  # a method may well be called so
_AXES = {"dataset": "data set", "method": "method"}


def _words(name: str) -> list[str]:
    joined = re.sub(r"\bw\W*t\W*l\b", "wtl", re.sub(r"\bp\W*val(ue)?", "pvalue", name_key(name)))
    return re.findall(r"[^\W_]+", joined)


def is_summary(name: str, role: str) -> bool:
    """Tell whether a name, such as "Avg. rank" or "No. of wins", is that of a summary."""
    words = [word for word in _words(name) if not _FILLER.fullmatch(word)]
    return (
        bool(words)
        and all(map(_SUMMARY.fullmatch, words))
        and not (role == "method" and set(words) <= _BASELINES)
    )


def names_a_spread(name: str) -> bool:
    """Tell whether a column's name ends in a word such as std or se."""
    return name.strip() == "±" or any(re.fullmatch(_SPREADS, word) for word in _words(name)[-1:])


def spreads(columns: Mapping[str, Array]) -> list[str]:
    """Return the columns that are named like spreads and are small like them.

    A method may be called ResNet-SE.
    """
    sizes = pd.DataFrame(columns).abs().median()
    usual = sizes[[not names_a_spread(name) for name in sizes.index]].max()
    return [name for name, size in sizes.items() if names_a_spread(name) and size < usual / 2]


def proven_summaries(scores: pd.DataFrame, role: str, vouched: Collection[str]) -> list[str]:
    """Return the methods, or data sets, that are named like a summary and have its values too.

    The user has `vouched` for some names, which are never looked at.
    """
    table = _by(scores, role)
    named = [name for name in table.index if is_summary(name, "dataset")]
    others = table.drop(named)
    return [
        name
        for name in named
        if name not in vouched
        and (
            _is_statistic(table.loc[name], others, is_named=True)
            or (role == "dataset" and _ranks_or_counts(table.loc[name].dropna(), others))
        )
    ]


def refuse_doubtful(scores: pd.DataFrame, role: str, vouched: Collection[str]) -> None:
    """Refuse the methods, or data sets, that may be none. One of them can turn every rank."""
    reasons = {
        name: reason for name, reason in _doubts(scores, role) if reason and name not in vouched
    }
    if reasons:
        causes = "; ".join(f"'{name}' {reason}" for name, reason in reasons.items())
        names = ",".join(reasons)
        raise InputError(
            f"{listing(reasons)} may be no {_AXES[role]}: {causes}. To leave that out, give "
            f"{option('ignore', names)}. To rank it, give {option('keep', names)}."
        )


def _doubts(scores: pd.DataFrame, role: str) -> Iterator[tuple[str, str | None]]:
    table = _by(scores, role)
    sizes = [name for name in table.index if role == "dataset" and _names_a_size(name)]
    yield from ((name, "is named like a model's size or cost") for name in sizes)
    table = table.drop(sizes)  # or they would hide a mean of the real data sets
    for place, name in enumerate(table.index):
        yield name, _doubt(table, place, role)


def _names_a_size(name: str) -> bool:
    words = [word for word in _words(name) if not _UNIT.fullmatch(word)]
    return bool(words) and all(map(_SIZE.fullmatch, words))


def _by(scores: pd.DataFrame, role: str) -> pd.DataFrame:
    others = [key for key in SCORE_COLUMNS[:4] if key != role]
    return scores.pivot(index=role, columns=others, values="value").reindex(scores[role].unique())


def _doubt(table: pd.DataFrame, place: int, role: str) -> str | None:
    name = table.index[place]
    row = table.iloc[place].replace([np.inf, -np.inf], np.nan).dropna()
    others = table.drop(name)[row.index].replace([np.inf, -np.inf], np.nan)
    if row.empty or others.empty:
        return None
    is_near_an_end = place == 0 or place >= len(table) - 3
    summed = table.iloc[:place] if place else others
    is_beyond_chance = len(summed) > 2 and len(summed) + len(row) > 5
    if is_near_an_end and is_beyond_chance and _is_statistic(row, summed):
        return "sums up the others"
    # A code such as "sd", among the others, is a language more often than a spread.
    is_inside = 0 < place < len(table) - 1
    is_a_code = re.fullmatch(f"{_SPREADS}|counts?", name_key(name)) and is_inside
    if is_summary(name, role) and not is_a_code:
        return "is named like a summary, but does not sum up the others"
    if role == "method":
        ratio = (row.abs() / table[row.index].abs().median()).median()
        is_far = len(table) > 2 and not 0.1 < ratio < 10
        is_beyond = ((row > others.max()) | (row < others.min())).mean() > 0.5
        if is_far or (_are_counts(row, others) and is_beyond):
            return "has values far from all the others"
        return None
    if kind := _ranks_or_counts(row, others):
        return f"looks like {kind}"
    has_telling_word = not is_a_code and any(map(_SUMMARY.fullmatch, _words(name)))
    return "is named like a summary" if is_near_an_end and has_telling_word else None


def _ranks_or_counts(row: pd.Series, others: pd.DataFrame) -> str | None:
    """Say what a data set's scores look like, if they are average ranks or counts of wins."""
    k = row.index.get_level_values("method").nunique()
    has_mean_rank = k > 1 and row.between(1, k).all() and abs(row.mean() - (k + 1) / 2) < 0.03
    if has_mean_rank and not _all_ranks(others, k):
        return "ranks"
    if _are_counts(row, others) and row.max() <= len(others) and row.nunique() > 1:
        return "counts of wins"
    return None


def _are_counts(row: pd.Series, others: pd.DataFrame) -> bool:
    return len(row) > 1 and not (row % 1).any() and (others % 1 > 0).mean(axis=None) > 0.5


def _all_ranks(table: pd.DataFrame, k: int) -> bool:
    return bool(((table.mean(axis=1) - (k + 1) / 2).abs() < 0.03).all())


def _is_statistic(row: pd.Series, others: pd.DataFrame, is_named: bool = False) -> bool:
    row = row[np.isfinite(row)]
    others = others[row.index].replace([np.inf, -np.inf], np.nan)
    if len(row) < 2 or len(others) < 2 or not (others.std() > 0).all():
        return False
    statistics = [others.mean(), others.sum()] + ([others.median()] if len(others) > 3 else [])
    if is_named:  # a paper takes its means before it rounds the scores
        statistics += [others.std(), others.std(ddof=0), others.sem(), others.max(), others.min()]
        if any(np.allclose(statistic, row, rtol=0.005, atol=0) for statistic in statistics):
            return True
    return any(all(map(rounds_to, statistic, row)) for statistic in statistics)
