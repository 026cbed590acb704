"""The time and the memory that ``read_table`` takes for 200,000 rows of 20 numbers.

The baseline is pandas, which checks nothing. To compare with another version of heavystab, run
this file with the path of that checkout.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from report import Row, costs

ROOT = Path(__file__).parents[1]
# Each reading has a process of its own, so that the peak of memory is its own. It needs Linux.
MEASURE = """
import re, sys, time
import charset_normalizer, pandas, heavystab
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
path = sys.argv[1]
before = peak()
started = time.perf_counter()
{}
print([time.perf_counter() - started, peak() - before])
"""
OURS = "heavystab.read_table(path, -1)"


def _measure(statement: str, checkout: Path, table: Path) -> list[float]:
    command = [sys.executable, "-c", MEASURE.format(statement), str(table)]
    return json.loads(subprocess.run(command, cwd=checkout, capture_output=True, check=True).stdout)


def reading(other_checkout: Path | None = None) -> Iterator[Row]:
    """Read one table in each of three styles. The readers take turns, for the best of three."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200_000, 20))).add_prefix("x")
    styles = {
        "17 digits": (frame, {}),
        "4 decimals": (frame.round(4), {}),
        "decimal commas": (frame.round(4), {"sep": ";", "decimal": ","}),
    }
    for name, (numbers, options) in styles.items():
        baseline = (f"pandas.read_csv(path, **{options}).to_numpy()", ROOT)
        readers = [(OURS, ROOT), (OURS, other_checkout) if other_checkout else baseline]
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "table.csv")
            numbers.to_csv(table, index=False, **options)
            trials = [[_measure(*reader, table) for reader in readers] for _ in range(3)]
        times, megabytes = np.min(trials, axis=0).T
        yield costs(f"Time, {name}", *times)
        yield costs(f"Memory, {name}", *megabytes, unit="MB")


ALL = (reading,) if sys.platform == "linux" else ()

if __name__ == "__main__":
    for row in reading(Path(sys.argv[1])):
        print("{:<24}{:>10}{:>10}{:>16}".format(*row), flush=True)
