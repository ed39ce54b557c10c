"""The data sets that come with the package."""

from importlib.resources import files

import pandas as pd

from bayes_missing.errors import DataError
from bayes_missing.wording import listed

EXAMPLES = (
    "aptitude",
    "airquality",
    "nhanes",
    "antidepressant",
    "applicants",
    "questionnaire",
    "survey",
    "pupils",
)


def example(name: str) -> pd.DataFrame:
    """Load a small data set with missing values.

    Parameters
    ----------
    name : str
        Four come from the literature:

        - ``"aptitude"`` (10 × 3): a teaching example from Murayama (2011). `test` is missing for
          the four lowest IQs.
        - ``"airquality"`` (153 × 4): New York, 1973, from Chambers et al. (1983).
        - ``"nhanes"`` (25 × 4): a health survey extract, from Schafer (1997), table 6.14.
        - ``"antidepressant"`` (608 × 11): a trial with dropout, with a row for each patient and
          visit. It is the DIA working group's example, after Goldstein et al. (2004), as rbmi
          ships it.

        Four are simulated:

        - ``"applicants"`` (1,000 × 2): `test` is missing wherever `IQ` is below 100. Its true mean
          is 50, and the true correlation is 0.6.
        - ``"questionnaire"`` (400 × 5): `mood` and four five-point items, of which `A1` is
          reversed.
        - ``"survey"`` (600 × 7): three scores and `sex`, with a weight `w`, and three clusters
          (`psu`) in each `region`.
        - ``"pupils"`` (900 × 4): `ses` and `score` in 60 schools, and each school's `size`.
    """
    if name not in EXAMPLES:
        raise DataError(f"There is no example {name!r}. The examples are {listed(EXAMPLES)}.")
    with (files("bayes_missing.files") / "example_data" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)
