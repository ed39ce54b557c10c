"""Decide whether NA among text categories is a gap, or an answer such as North America."""

from collections.abc import Iterable, Mapping

import pandas as pd
import pyarrow.compute as pc

from bayes_missing.errors import DataWarning
from bayes_missing.files.numerals import GAPS, Text, blanked
from bayes_missing.files.options import Options
from bayes_missing.wording import listed, quoted

_DOUBTFUL = ("NA", "N/A", "n/a")
_MOST_CATEGORIES = 250  # as there are countries


class NaCategories:
    """Takes the pieces of a table in order. The first that holds such a word decides its column."""

    def __init__(self, options: Options, notes: list[Warning]) -> None:
        self.options, self.notes = options, notes
        self.is_category: dict[str, bool] = {}

    def restored(self, frame: pd.DataFrame, spelt: Mapping[str, Text]) -> pd.DataFrame:
        """Return `frame` with the words that are answers, which were all read as gaps."""
        for name, cells in spelt.items():
            if frame[name].dtype != "str" or not frame[name].hasnans:
                continue
            declared = self.options.codes(name)
            if self.options.says_no_codes(name):
                gaps: tuple[str, ...] = ("",)
            elif self._keeps_na(name, frame, spelt):
                gaps = (*(word for word in GAPS if word != "NA"), *declared)
            else:
                continue
            frame[name] = blanked(cells, gaps).to_pandas()
        return frame

    def _keeps_na(self, name: str, frame: pd.DataFrame, spelt: Mapping[str, Text]) -> bool:
        if name in self.is_category:
            return self.is_category[name]
        lost = _gap_spellings(frame[name], spelt[name]) - set(self.options.codes(name))
        words = [word for word in _DOUBTFUL if word in lost]
        categories = frame[name].dropna().drop_duplicates()
        if not (words and 0 < len(categories) <= _MOST_CATEGORIES):
            return False
        are_initials = categories.str.fullmatch("[A-Z]{2,5}").all() and "NA" in words
        if not (("" in lost or are_initials) and categories.str.contains(r"[^\W\d]").all()):
            return False
        # The numeric columns show how this file spells a gap.
        numeric = (label for label in spelt if frame[label].dtype.kind in "if")
        usual = set().union(*(_gap_spellings(frame[label], spelt[label]) for label in numeric))
        if "" not in lost and "NA" in usual:
            return False
        is_category = "NA" in words and "NA" not in usual and "" in lost | usual
        self.is_category[name] = is_category
        if is_category:
            words.remove("NA")
            self._tell(
                f"In {quoted(name)}, NA was kept as a category, since this file leaves its gaps "
                "empty. If it means missing, list it in `na_values`."
            )
        if words:
            self._tell(
                f"In {quoted(name)}, {listed(words)} was read as missing, but may be a category. "
                "If it is missing, list it in `na_values` to silence this. To keep the column's "
                "words, give it an empty list in `na_values`."
            )
        return is_category

    def _tell(self, text: str) -> None:
        self.notes.append(DataWarning(text, code="na_category"))


def with_kept_words_as_categories(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Make categorical those of `names` that hold a word for a gap, so that no check masks it."""
    texts = (name for name in names if frame[name].dtype == "str")
    kept = [name for name in texts if frame[name].isin(GAPS).any()]
    return frame.astype(dict.fromkeys(kept, "category")) if kept else frame


def _gap_spellings(column: pd.Series, cells: Text) -> set[str]:
    gaps = cells.filter(column.isna().to_numpy()).fill_null("")
    return {text.strip() for text in pc.unique(gaps).to_pylist()}
