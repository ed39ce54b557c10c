"""Print the tables of docs/performance.md. Run it on an otherwise idle machine.

    python benchmarks/run.py [PART ...] [--seed N]

The parts fiml, posterior, workflow, trials and two_levels need R with these packages:

    micromamba create -y -p .r -c conda-forge r-lavaan r-norm r-mice r-mmrm r-jomo r-pan
    RSCRIPT=.r/bin/Rscript make bench
"""

import argparse
import secrets
import shutil
import tempfile
import warnings
from functools import cache
from pathlib import Path

import against_peers as peers
import on_our_own as own
from inputs import table
from outcomes import outcomes
from trials import trials
from two_levels import two_levels

NEED_R = (peers.fiml, peers.posterior, peers.workflow, outcomes, trials, two_levels)
PARTS = {
    part.__name__: part
    for part in (*NEED_R, peers.sweeps, own.verbs, own.models, own.commands, own.growth)
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default, all")
    parser.add_argument(
        "--seed", type=int, default=secrets.randbelow(1000), help="by default, fresh"
    )
    arguments = parser.parse_args()
    parts = [PARTS[name] for name in arguments.parts or PARTS]
    if set(parts) & set(NEED_R) and not shutil.which(peers.RSCRIPT):
        parser.error(f"{peers.RSCRIPT} was not found. --help says how to get R.")
    warnings.simplefilter("ignore")
    print(f"Seed {arguments.seed}.")

    with tempfile.TemporaryDirectory() as folder:

        @cache
        def tables(name, csv=True):
            df, path = table(name, arguments.seed), Path(folder) / f"{name}.csv"
            if csv:
                df.to_csv(path, index=False)
            return df, path

        for part in parts:
            part(tables)


if __name__ == "__main__":
    main()
