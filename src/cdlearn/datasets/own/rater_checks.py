"""Each rater against the mean of the others."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cdlearn.errors import listing

_FEWEST_ITEMS = 8
_CLEAR = 3  # standard errors of Fisher's z. Among many raters, some pass two by chance
_VERDICTS = {"reversed": "in reverse", "random": "at random, or always the same"}


def check_raters(by_rater: pd.DataFrame, names: Sequence[str]) -> tuple[dict[str, Any], ...]:
    """Return a record for each rater. `by_rater` has a row for each item and rater."""
    table = _against_the_others(by_rater)
    # Among few raters, one in reverse cancels another, so that nobody seems to agree.
    worst = table["clearness"].fillna(0).idxmin()
    if table.at[worst, "clearness"] < -_CLEAR:
        rest = _against_the_others(by_rater.drop(worst, level=1))
        if rest["clearness"].median() > _CLEAR:
            table.loc[rest.index, "verdict"] = rest["verdict"]
            table.at[worst, "verdict"] = "reversed"
    table = table.drop(columns="clearness")
    table.insert(0, "rater", [names[number] for number in table.index])
    return tuple(table.astype(object).where(table.notna(), None).to_dict("records"))


def _against_the_others(by_rater: pd.DataFrame) -> pd.DataFrame:
    of_item = by_rater.groupby(level=0)
    n_others = of_item.transform("count") - 1
    others = (of_item.transform("sum") - by_rater) / n_others.where(n_others > 0)
    # A label that is always high would make everybody agree, so each label's mean is taken off.
    own = by_rater.where(others.notna())
    x, y = (values - values.groupby(level=1).transform("mean") for values in (own, others))

    def total(values: pd.DataFrame) -> pd.Series:
        return values.sum(axis=1).groupby(level=1).sum()

    n_items = total(own.notna().any(axis=1).to_frame())
    n_cells = total(own.notna())
    spreads = np.sqrt(total(x * x) * total(y * y))
    r = (total(x * y) / spreads.where(spreads > 1e-12)).fillna(0).where(n_items > 2)
    # An item's labels are far from independent.
    n_independent = n_items * (2 if by_rater.shape[1] > 2 else 1)
    precision = np.sqrt((n_independent - 3).clip(lower=0)).where(n_items >= _FEWEST_ITEMS)
    z = np.arctanh(r.clip(-0.999, 0.999))
    is_reversed = (z * precision < -_CLEAR) & (z.median() > 0)
    is_near_zero = (z * precision < _CLEAR) & (r < r.median() / 2)
    is_random = is_near_zero & ((z.median() - z) * precision > _CLEAR)
    return pd.DataFrame(
        {
            "items": by_rater.groupby(level=1).size(),
            "correlation": r,
            "mean_difference": total(own - others) / n_cells.where(n_cells > 0),
            "verdict": np.select([is_reversed, is_random], list(_VERDICTS), ""),
            "clearness": z * precision,  # of the correlation, in standard errors
        }
    )


def rater_notes(raters: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Name those who answer in reverse or at random."""
    for verdict, how in _VERDICTS.items():
        if names := [rater["rater"] for rater in raters if rater["verdict"] == verdict]:
            yield f"Beside the others, these raters seem to answer {how}: {listing(names)}."
