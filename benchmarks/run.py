"""Time heavystab beside its baselines, and print the ratios. Run it with ``make bench``."""

import argparse
import importlib
import json
from pathlib import Path

import pandas as pd

from heavystab.runs.manifest import manifest

GROUPS = ("synthetic", "networks", "tails")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--save", type=Path, help="a folder for each group's CSV and manifest")
    arguments = parser.parse_args()
    for group in arguments.only:
        rows = []
        for benchmark in importlib.import_module(f"bench_{group}").ALL:
            for *row, met in benchmark():
                rows.append([*row, "met" if met else "MISSED"])
                print("{:<44}{:>13}{:>10}{:>16}  {:<9}{}".format(*rows[-1]), flush=True)
        if arguments.save:
            path = arguments.save / f"bench_{group}.csv"
            columns = ["Work", "heavystab", "Baseline", "Ratio", "Target", "Result"]
            pd.DataFrame(rows, columns=columns).to_csv(path, index=False)
            made = manifest(f"make bench ONLY={group}", "torch")
            path.with_suffix(".json").write_text(json.dumps(made, indent=2) + "\n")
