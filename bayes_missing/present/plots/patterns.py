"""The patterns of gaps."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from bayes_missing.present.plots import canvas
from bayes_missing.present.results import PatternsView
from bayes_missing.wording import counted

MOST_PATTERNS, MOST_COLUMNS = 20, 50
SEEN, GAP = "#DCEBF5", "#9C3D00"


@canvas.styled()
def plot_patterns(patterns: PatternsView) -> Figure:
    # By position, since a user's column may be called "count" or "share".
    table, missing, notes = patterns.table, patterns.columns["share_missing"].to_numpy(), []
    columns = np.sort(np.argsort(-missing, kind="stable")[:MOST_COLUMNS])
    gaps = ~table.iloc[:MOST_PATTERNS, columns].to_numpy(bool)
    (rows, p), counts = gaps.shape, table.iloc[:, -2].tolist()
    labels = [str(k + 1) for k in range(rows)]
    if rest := counts[rows:]:
        counts, labels = [*counts[:rows], sum(rest)], [*labels, "others"]
        notes.append(f"The {rows} commonest of {len(table):,} patterns.")
    if p < len(missing):
        notes.append(f"The {p} of {len(missing)} columns with the most gaps.")

    names = [canvas.literal(name, 24) for name in patterns.columns.index[columns]]
    longest, height = max(map(len, names)), 0.5 + 0.19 * len(counts)
    upright = longest * p > 45
    figure = canvas.Plot(figsize=(max(7, 3 + 0.17 * p), 2.3 + height + 0.08 * longest * upright))
    grid = figure.add_gridspec(2, 2, width_ratios=[max(3, p / 9), 1], height_ratios=[0.9, height])
    top, cells, side = (figure.add_subplot(grid[k]) for k in (0, 2, 3))

    colours = ListedColormap([SEEN, GAP])
    edges = np.arange(p + 1) - 0.5, np.arange(rows + 1) - 0.5
    cells.pcolormesh(*edges, gaps, cmap=colours, vmin=0, vmax=1, edgecolors="white", lw=0.5)
    for label, colour in (("Observed", SEEN), ("Missing", GAP)):
        cells.plot([], [], "s", ms=9, color=colour, label=label)
    if rest:
        more = counted(len(rest), "more pattern")
        cells.text((p - 1) / 2, rows, more, ha="center", va="center", fontsize=8)
    across, down = (-0.5, p - 0.5), (len(counts) - 0.5, -0.5)
    cells.set_xticks(range(p), names, rotation=90 * upright)
    cells.set_yticks(range(len(counts)), labels)
    cells.set(xlabel="Column", ylabel="Pattern", xlim=across, ylim=down)

    top.bar(range(p), missing[columns], color=GAP)
    top.set(ylabel="Missing", xticks=[], xlim=across, ylim=(0, 1.05 * missing.max() or 1))
    top.yaxis.set_major_formatter(canvas.percent)
    shares = np.array(counts) / patterns.n
    side.barh(range(len(counts)), shares, color=canvas.GREY)
    for k, (count, share) in enumerate(zip(counts, shares, strict=True)):
        side.text(share, k, f" {count:,}", va="center", fontsize=8)
    side.set(xlabel="Share of rows", yticks=[], ylim=down, xlim=(0, 1.15 * shares.max()))
    side.xaxis.set_major_formatter(canvas.percent)
    side.locator_params(axis="x", nbins=2)
    return canvas.finish(figure, f"Patterns of missing values in {patterns.n:,} rows", notes)
