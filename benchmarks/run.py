"""Time heavystab beside its baselines, and print the ratios. Run it with ``make bench``."""

import argparse
import importlib
import json
from pathlib import Path

import pandas as pd

from heavystab.runs.manifest import manifest

GROUPS = ("synthetic", "algorithms", "networks", "tails", "readers", "loop")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--save", type=Path, help="a folder for each group's CSV and manifest")
    arguments = parser.parse_args()
    for group in arguments.only:
        rows = []
        for benchmark in importlib.import_module(f"bench_{group}").ALL:
            for row in benchmark():
                rows.append(row)
                print("{:<48} {:>13}{:>10}{:>16}".format(*row), flush=True)
        if arguments.save:
            path = arguments.save / f"{group}.csv"
            columns = ["Work", "heavystab", "Baseline", "Ratio"]
            pd.DataFrame(rows, columns=columns).to_csv(path, index=False)
            made = manifest(f"make bench ONLY={group}", "torch", "numba")
            path.with_suffix(".json").write_text(json.dumps(made, indent=2) + "\n")
