"""A run of nutpie that Ctrl-C stops, and its record of each draw."""

from contextlib import suppress
from typing import Any

import numpy as np

from bayes_missing.runtime.threads import checkpoint, cores

STATISTICS = ("diverging", "maxdepth_reached", "depth", "n_steps", "energy", "logp", "step_size")


def whole_trace(
    compiled: Any, chains: int, draws: int, seed: np.random.SeedSequence, **tuning: Any
) -> Any:
    """nutpie itself would answer Ctrl-C with a partial one."""
    import nutpie

    running = nutpie.sample(
        compiled,
        draws=draws,
        chains=chains,
        cores=min(chains, cores()),
        seed=int(seed.generate_state(1)[0]),
        save_warmup=False,
        progress_bar=False,
        blocking=False,
        **tuning,
    )
    try:
        while True:
            checkpoint()
            with suppress(TimeoutError):
                return running.wait(timeout=0.2)
    except KeyboardInterrupt:
        running.cancel()
        raise


def thinned_statistics(trace: Any, thin: int) -> dict[str, np.ndarray]:
    """The record of each draw kept. A flag is set if it was at any step between."""
    found = {}
    for name in STATISTICS:
        steps = np.asarray(trace["sample_stats"][name])
        steps = steps.reshape(len(steps), -1, thin)
        found[name] = steps.any(axis=2) if steps.dtype == bool else steps[..., -1]
    return found
