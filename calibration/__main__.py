"""Run the checks, print their tables as Markdown, and exit with 1 if any fails."""

import argparse
import importlib
import sys
import warnings

import bayes_missing as bm

PARTS = ("ranks", "coverage", "agreement")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m calibration", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default all")
    parser.add_argument("--seed", type=int, default=1)
    arguments, failures = parser.parse_args(), 0
    warnings.filterwarnings("ignore", category=UserWarning)
    for part in arguments.parts or PARTS:
        table = importlib.import_module(f"calibration.{part}").run(arguments.seed)
        print(f"## {part}\n\n{bm.to_markdown(table)}\n", flush=True)
        failures += (table["verdict"] == "FAILED").sum()
    print(f"{failures} checks failed.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
