"""The twelve rated sets as a user's CSV files, read and fitted with default settings.

A fifth of each set is kept back, in whole groups where it has any. With --baseline, the same files
go to another installation of cdlearn.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import with_background
from cdlearn._utils.files import write_text
from cdlearn.datasets.dataset import known_backgrounds, label_names, label_schema
from cdlearn.datasets.public.downloads import obtain
from cdlearn.datasets.public.pins import RAW
from cdlearn.datasets.public.registry import KNOWN_DATASETS

SETS = [
    *("sja_c", "sbu_c", "omi_faces", "emotion6_votes", "brighter_eng", "brighter_deu"),
    *("worry_text", "cs_norms", "modality_norms", "usda_foods", "keller", "water_quality"),
]
MOST_ENCODED = 600  # rows of a set of texts or pictures, so that this takes minutes
_MEASURE = """
import json, sys, warnings, pandas, cdlearn
warnings.simplefilter("ignore")
train, test, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
model = cdlearn.fit(cdlearn.datasets.read(train, **options), folds=0)
labels = options["labels"]
errors = model.predict(test, "ratings")[labels] - pandas.read_csv(test)[labels]
print(((errors**2).mean() ** 0.5).mean())
"""


def as_users_table(name):
    """Return a set as a table, with the options that its owner would give."""
    entry = KNOWN_DATASETS[name]
    build = resolve_name(f"cdlearn.datasets.{entry.builder}")
    data = build(*(obtain(Path(RAW, file)) for file in entry.files))
    units = label_schema(data)
    ratings = with_background(data.D, known_backgrounds(data))[:, :-1]
    table = pd.DataFrame(data.X, columns=data.feature_names or None)
    table = table.rename(columns=lambda name: name if isinstance(name, str) else f"x{name + 1}")
    table[label_names(data)] = (units.in_units(ratings) if units.has_units else ratings).round(9)
    options = {"labels": label_names(data)}
    options |= {"scale": data.scale} if data.scale else {"whole": data.whole or 1}
    if data.groups is not None:
        table["group"] = data.groups
    if data.raw is not None:
        kind = data.raw_columns[0].kind
        table[kind] = [
            str(Path(item).resolve()) if kind == "image" else item for item in data.raw[:, 0]
        ]
        options[kind] = kind
        table = table.sample(min(MOST_ENCODED, len(table)), random_state=0)
    return table.dropna(), options


def rmse(python, files, options):
    """Return the labels' mean RMSE on the rows kept back, or the message that stopped the fit."""
    done = subprocess.run(
        [python, "-c", _MEASURE, *files, json.dumps(options)],
        capture_output=True,
        text=True,
        check=False,
    )
    return done.stderr.splitlines()[-1] if done.returncode else float(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", help="the Python of another installation")
    baseline = parser.parse_args().baseline
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "train.csv"), Path(folder, "test.csv")]
        for name in SETS:
            table, options = as_users_table(name)
            units = pd.factorize(table.get("group", table.index))[0]
            is_test = np.random.default_rng(0).permutation(units.max() + 1)[units] % 5 == 0
            table[~is_test].to_csv(files[0], index=False)
            table[is_test].to_csv(files[1], index=False)
            row = {
                "dataset": name,
                "rows": len(table),
                "rmse": rmse(sys.executable, files, options),
            }
            rows.append(
                row | ({"baseline_rmse": rmse(baseline, files, options)} if baseline else {})
            )
            print(rows[-1], flush=True)
    results = pd.DataFrame(rows).to_csv(index=False, float_format="%.4f")
    write_text(Path(__file__).parent / "results/defaults.csv", results)


if __name__ == "__main__":
    main()
