"""A simulation study, in print."""

from collections.abc import Iterator

import numpy as np

from bayes_missing.present import sentences
from bayes_missing.present.blocks import Block, Heading, Paragraph, fact
from bayes_missing.present.results import (
    StudyView,
)
from bayes_missing.present.sentences import interval_name


def study_printout(study: StudyView) -> Iterator[Block]:
    yield Heading(f"Simulation study: {study.repeats:,} repeats, {interval_name(study.prob)}s")
    yield fact("Seed", str(study.seed))
    for target, part in study.table.groupby("target", sort=False):
        yield Heading(f"The {target}: truth {part['truth'].iloc[0]:.6g}")
        table = part.droplevel("target").rename_axis(None)[["failed", "note"]]
        for k, name in enumerate(("bias", "rmse", "coverage", "width")):
            pairs = part[[name, f"{name}_mcse"]].to_numpy()
            # As many decimals as give the largest Monte Carlo error two digits.
            largest = np.nan_to_num(pairs[:, 1]).max() or 1
            digits = max(0, 1 - int(np.floor(np.log10(largest))))
            form = "{:.1%} ({:.1%})" if name == "coverage" else "{:z.{d}f} ({:.{d}f})"
            cells = ["" if np.isnan(pair[0]) else form.format(*pair, d=digits) for pair in pairs]
            table.insert(k, name, cells)
        yield table
    yield Paragraph(
        "In brackets: Monte Carlo errors. failed: repeats with no answer, which the other "
        f"columns leave out. {sentences.describe_latent_targets(study.types)}".strip()
    )
