"""The figures that ArviZ draws: forest and trace."""

import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayes_missing.present.plots import canvas, quantities
from bayes_missing.present.results import FitView

MOST_TRACES = 12


def plot_forest(fit: FitView, names: Sequence[Hashable]) -> Figure:
    summary = quantities.medians(fit)
    several = len(names) > 1
    table = quantities.means(fit, names, summary)
    if several:
        table = quantities.pairs(fit, names, summary.iloc[2 * len(fit.numeric_columns) :])
    note = f"The {canvas.MOST_ROWS} strongest of {len(table)} correlations."
    note = note if len(table) > canvas.MOST_ROWS else ""
    table = table.loc[table["median"].abs().fillna(1).nlargest(canvas.MOST_ROWS).index].sort_index()
    with _arviz() as az:
        drawn = az.plot_forest(
            _posterior([fit.draws(target) for target in table["target"]]),
            combined=True,
            ci_probs=(0.5, 0.95),
            ci_kind="eti",
            # The medians and labels are ours, since ArviZ cannot know what is not identified.
            visuals={
                "point_estimate": False,
                "twig": {"color": canvas.BLUE},
                "trunk": {"color": canvas.BLUE, "width": 4},
            },
            **_options(7.5, 2 + 0.2 * len(table)),
        )
        figure = drawn.viz["figure"].item()
        figure.axes[0].remove()  # its column of labels
        ax, y = figure.axes[0], drawn.aes["y"]["value"].to_numpy().ravel()
        ax.set_subplotspec(figure.add_gridspec()[0])
        ax.plot(table["median"], y, "o", color="black", mfc="white", ms=5, label="Median")
        ax.set_yticks(y, quantities.flagged(table))
        ax.set_ylim(y.min() - 0.7, y.max() + 0.7)
        ax.tick_params(axis="y", left=True, labelleft=True)
        ax.set(xlabel="Correlation" if several else table["label"][0])
        ax.set(ylabel="Pair of columns" if several else "Column")
        notes = ["Thick lines are 50% intervals, thin ones 95%.", note]
        return canvas.finish(
            figure, "Posterior intervals", [*notes, quantities.covariate_note(fit)]
        )


def plot_trace(fit: FitView, names: Sequence[Hashable]) -> Figure:
    summary, p = fit.summary(), len(fit.numeric_columns)
    places = [fit.numeric_columns.index(name) for name in names]
    means = quantities.means(fit, names, summary)
    sds = summary.iloc[[p + j for j in places]].assign(
        target=places, label=[f"SD of {canvas.literal(name, 24)}" for name in names]
    )
    pairs = quantities.pairs(fit, names, summary.iloc[2 * p :])
    pairs["label"] = [f"Correlation of {label}" for label in pairs["label"]]
    table = pd.concat([means, sds, pairs], ignore_index=True)
    note = f"The {MOST_TRACES} of {len(table)} quantities with the fewest effective draws."
    note = note if len(table) > MOST_TRACES else ""
    table = table.loc[table["ess_bulk"].fillna(0).nsmallest(MOST_TRACES).index].sort_index()
    sd_draws = fit.idata["posterior"]["sd"].to_numpy()
    draws = [
        sd_draws[..., target] if isinstance(target, int) else fit.draws(target)
        for target in table["target"]
    ]
    chains, across = range(len(draws[0])), 1 if len(table) < 6 else 2
    with _arviz() as az:
        drawn = az.plot_trace(
            _posterior(draws),
            col_wrap=across,
            aes={"color": ["chain"], "linestyle": ["chain"]},
            color=[(canvas.BLUE, canvas.RED, canvas.GREEN, "black")[k % 4] for k in chains],
            linestyle=[("-", "--", "-.", ":")[k % 4] for k in chains],
            visuals={"trace": {"width": 0.5, "alpha": 0.7}, "title": False, "divergence": False},
            **_options(7 if across == 1 else 10, 1 + 1.4 * -(-len(table) // across)),
        )
        figure = drawn.viz["figure"].item()
        for ax, row in zip(figure.axes, table.to_dict("records"), strict=False):
            ess_and_rhat = f"R-hat {row['r_hat']:.3f}, {row['ess_bulk']:.0f} effective draws"
            ax.set_title(f"{canvas.wrapped(row['label'], 60)}\n{ess_and_rhat}", fontsize=9)
            ax.set(xlabel="Draw", ylabel="Value")
        for chain, line in zip(chains, figure.axes[0].lines, strict=True):
            line.set_label(f"Chain {chain + 1}")
        return canvas.finish(figure, "Traces", [note, canvas.literal(fit.diagnostics, 600)])


def _posterior(draws: list[np.ndarray]) -> Any:
    import arviz as az

    return az.from_dict({"posterior": {"value": np.stack(draws, axis=-1)}})


def _options(width: float, height: float) -> dict[str, Any]:
    figure = {"FigureClass": canvas.Plot, "figsize": (width, height), "layout": "constrained"}
    return {"backend": "matplotlib", "figure_kwargs": figure}


@contextmanager
def _arviz() -> Iterator[Any]:
    """ArviZ draws through pyplot, so its figures are taken back out."""
    import arviz as az
    from matplotlib import pyplot

    with canvas.SETTINGS_LOCK:
        # A notebook's backend sets rcParams as it loads, which the style's exit must not undo.
        pyplot.switch_backend(pyplot.get_backend())
        before = set(pyplot.get_fignums())
        with pyplot.ioff(), canvas.styled(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=FutureWarning, module="arviz_plots")
            try:
                yield az
            finally:
                for number in set(pyplot.get_fignums()) - before:
                    pyplot.close(number)
