"""Tables, plots and the report. Nothing here computes a statistic."""
