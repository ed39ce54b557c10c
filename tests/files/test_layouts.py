"""Lines that are not data, and cells that are not what they seem."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bayes_missing as bm
from bayes_missing.files import limits
from bayes_missing.files.reading import read_with_notes
from bayes_missing.table.checks import check

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAN = np.nan
AIR = bm.example("airquality")
SURVEY = 'q1,q2\nHow calm?,"Rate it, 0 to 9"\n"{""Id"":1}","{""Id"":2}"\n1,2\n3,\n5,7\n2,4\n'


@pytest.mark.parametrize("column", ["q1", "q2"])
def test_label_rows_point_to_skip_lines(saved, column):
    with pytest.raises(bm.DataError, match=r"`skip_lines` \(2,3 "):
        check(saved(SURVEY), [column])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_skip_lines(saved, ending):
    frame = bm.read(saved(SURVEY.replace("\n", ending)), skip_lines=[2, 3, 7])
    assert_array_equal(frame, [[1, 2], [3, NAN], [5, 7]])
    assert bm.read(saved("a\ncm\n1\n2\n"), skip_lines=2)["a"].tolist() == [1, 2]


def test_skip_lines_in_a_late_piece(saved, monkeypatch):
    monkeypatch.setattr(limits, "PIECE_BYTES", 200)
    path = saved("a,b\n" + "1,2\n" * 300 + "page 2\n" + "3,4\n" * 300)
    assert bm.scan(path, skip_lines=[302]).head().sum().tolist() == [1200, 1800]


@pytest.mark.parametrize("lines", [[0], "2,3", [99]])
def test_bad_skip_lines(saved, lines):
    with pytest.raises(bm.DataError, match="`skip_lines`"):
        bm.read(saved(SURVEY), skip_lines=lines)


@pytest.mark.slow
@pytest.mark.parametrize("given", [lambda path: path, bm.scan], ids=["whole", "scanned"])
def test_blank_lines_change_no_result_unasked(saved, given):
    def mean(data):
        return bm.fiml(data, mechanism=bm.Shift("Ozone", -10)).mean["Ozone"]

    text = AIR.to_csv(index=False)
    with pytest.warns(bm.DataWarning, match='50 blank lines.*"keep".*"skip"'):
        assert mean(given(saved(text + ",,,\n" * 50))) == pytest.approx(mean(AIR))
    path = saved(text.replace("\n", "\n,,,\n", 3))
    with pytest.raises(bm.DataError, match='"keep".*"skip"'):
        mean(given(path))
    assert mean(bm.scan(path, blank_lines="skip")) == pytest.approx(mean(AIR))
    assert mean(bm.scan(path, blank_lines="keep")) < mean(AIR) - 0.1
    assert len(bm.read(saved(text.replace("\n", "\n-,-,,-\n", 1)))) == 153
    assert len(bm.read(saved(text + "NA,NA,NA,NA\n"))) == 154


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Sum,0.5,2,HIV", 4),
        ("Mean,3.0,1,HIV", 4),
        ("Sum,,,HIV", 4),
        ("Sum,1.5,6,", 3),
        ("Total,0.5,2.0,", 3),
        ("Grand total,15,60,", 3),
        ("Sum,0.5,2,HIV\nTotal,2.0,8,", 4),
        ("Jo,HIV", 3),
    ],
)
def test_only_a_true_total_is_skipped_and_no_cell_is_quoted(saved, last, rows):
    text = f"name,x,y,dx\nAl,-1.5,1,flu\nBo,2.5,2,flu\nCy,0.5,3,flu\n{last}\n"
    frame, notes = read_with_notes(saved(text))
    assert len(frame) == rows
    assert notes
    assert not any(word in str(note) for note in notes for word in ("HIV", "Jo"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["34%", "", "-2.5 %"], [34, NAN, -2.5]),
        (["34,5%", "0", "7%"], [34.5, 0, 7]),
        (["$1,200.50", "-$3", "-"], [1200.5, -3, NAN]),
        (["12,5\u00a0€", "3 €", ""], [12.5, 3, NAN]),
    ],
)
def test_a_unit_that_the_whole_column_shares_is_dropped(saved, cells, expected):
    frame = bm.read(saved("a;b\n" + "".join(f"1;{cell}\n" for cell in cells)))
    assert_array_equal(frame["b"], expected)


@pytest.mark.parametrize("cells", [["0.3", "0.4", "42%"], ["$5", "$6", "€7"]])
def test_mixed_units_are_refused(saved, cells):
    with pytest.raises(bm.DataError, match="not a number"):
        check(saved("b\n" + "\n".join(cells)), ["b"])


def test_ticked_answers_are_not_decimals(saved):
    frame = pd.DataFrame({"age": [20, 31, 45, 28, 52], "ticks": ["1,3", "2", "2,4", "1", "3,4"]})
    for delimiter in ",;":
        path = saved(frame.to_csv(index=False, sep=delimiter))
        with pytest.raises(bm.DataError, match="'ticks' could be decimals or lists"):
            bm.read(path)
        assert check(bm.read(path, decimal=".")).columns == ("age",)
        assert bm.read(path, decimal=",")["ticks"].tolist() == [1.3, 2, 2.4, 1, 3.4]
    halves = frame.assign(age=frame["age"] + 0.5)
    assert check(saved(halves.to_csv(index=False))).columns == ("age",)
    german = halves.to_csv(index=False, sep=";", decimal=",")
    assert "'ticks' was read as decimals" in str(check(saved(german)).notes)
    assert check(saved(german + "33;1,2,3\n")).columns == ("age",)


def test_codes_keep_their_spelling_and_can_still_be_modelled(saved):
    path = saved("id,lot,card,month\n0095,1E5,9007199254740993,01\n95,2E3,,12\n0097,3E1,5,03\n")
    assert bm.read(path).iloc[0].tolist() == ["0095", "1E5", "9007199254740993", 1]
    assert check(path, ["id", "lot"]).values.tolist() == [[95, 1e5], [95, 2e3], [97, 30]]
