"""Time and peak memory of reading a large CSV, beside pandas.read_csv.

pandas can use several cores. Linux only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn._utils.files import write_text

_MEASURE = """
import sys, time, pandas, cdlearn.datasets
read, (path, separator, mark) = cdlearn.datasets.read, sys.argv[1:]
start = time.perf_counter()
{}
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
READERS = {
    "pandas": "pandas.read_csv(path, sep=separator, decimal=mark)",
    "cdlearn": "read(path, labels='joy:fear', scale=(0, 1))",
}
# Rows, the separator and the decimal mark. The last is just under the limits on bytes and on cells.
FILES = {
    "points": (25_000, ",", "."),
    "decimal commas": (25_000, ";", ","),
    "at the limit": (129_000, ",", "."),
}


def write(path, n_rows, separator, mark):
    rng, names = (
        np.random.default_rng(0),
        [*(f"größe{n}" for n in range(768)), "joy", *"abcd", "fear"],
    )
    with path.open("w", encoding="utf-8") as file:
        file.write(separator.join(names) + "\n")
        for _ in range(n_rows // 1000):
            block = pd.DataFrame(rng.uniform(size=(1000, len(names))).round(7))
            block.to_csv(file, sep=separator, decimal=mark, header=False, index=False)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        for name, (n_rows, *style) in FILES.items():
            write(path, n_rows, *style)
            for _, cores, (reader, call) in product(range(5), (1, 2), READERS.items()):
                command = [sys.executable, "-c", _MEASURE.format(call), path, *style]
                confine = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
                seconds, kilobytes = map(
                    float, subprocess.check_output(command, preexec_fn=confine).split()
                )
                rows.append(
                    (name, cores, path.stat().st_size / 2**20, reader, seconds, kilobytes / 1024)
                )
    runs = pd.DataFrame(rows, columns=["file", "cores", "file_mb", "reader", "seconds", "peak_mb"])
    medians = runs.groupby(["file", "cores", "reader"], sort=False).median()
    write_text(Path(__file__).parent / "results/reading.csv", medians.to_csv(float_format="%.2f"))
    print(medians)


if __name__ == "__main__":
    main()
