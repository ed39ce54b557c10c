"""How work runs: threads, progress, compilation and safe writing."""
