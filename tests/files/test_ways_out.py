"""What a refusal to read or write recommends does work."""

import numpy as np
import pandas as pd
import pytest

import bayes_missing as bm
from bayes_missing.cli import main
from bayes_missing.cli.inputs import read_source
from bayes_missing.cli.options import SourceOptions
from bayes_missing.files import limits
from bayes_missing.present import office

pytestmark = pytest.mark.filterwarnings("ignore::bayes_missing.DataWarning")


@pytest.mark.parametrize(
    ("content", "way_out", "last_column"),
    [
        (b"1.5,2\n3,4\n", {"header_line": 0}, [2, 4]),
        (b"a;b\n1;1.234\n2;5.678\n", {"decimal": ","}, [1234, 5678]),
        (b"a;b\n1;1.234\n2;5.678\n", {"decimal": "."}, [1.234, 5.678]),
        (b'a,b\n1,"1,3"\n2,"2,4"\n', {"decimal": ","}, [1.3, 2.4]),
        (b'a,b\n1,"1,3"\n2,"2,4"\n', {"decimal": "."}, ["1,3", "2,4"]),
        (b"a,b\n1,2\n3,4,5\n6,7\n", {"skip_lines": 3}, [2, 7]),
        ("a,b\n1,Süd\n".encode("cp1252"), {"encoding": "cp1252"}, ["Süd"]),
        ("a,b\n1,2\n".encode("utf-16-le"), {"encoding": "utf-16-le"}, [2]),
    ],
)
def test_the_option_that_a_refusal_names_reads_the_file(tmp_path, content, way_out, last_column):
    (path := tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(bm.DataError, match=f"`{next(iter(way_out))}"):
        bm.read(path)
    assert bm.read(path, **way_out).iloc[:, -1].tolist() == last_column


def test_a_file_too_large_to_read_can_be_scanned(saved, monkeypatch):
    path = saved("a,b\n1,2\n3,5\n5,6\n7,11\n")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    with pytest.raises(bm.DataError, match="bm.scan"):
        bm.read(path)
    assert list(bm.fiml(bm.scan(path)).mean) == pytest.approx([4, 6])


def test_a_table_too_large_for_word_goes_to_excel(tmp_path, monkeypatch):
    monkeypatch.setattr(office, "MOST_WORD_CELLS", 5)
    table = pd.DataFrame(np.ones((3, 2)), columns=["a", "b"])
    with pytest.raises(bm.DataError, match="bm.to_excel"):
        bm.to_word(table, tmp_path / "a.docx")
    assert bm.read(bm.to_excel(table, tmp_path / "a.xlsx")).sum().tolist() == [3, 3]


@pytest.mark.parametrize(("option", "gaps"), [("region=", 1), ("region=N/A", 2)])
def test_the_command_settles_a_doubtful_word_either_way(saved, capsys, option, gaps):
    path = saved("region,x\neast,1\nN/A,2\n,3\nwest,5\n")
    assert main(["patterns", str(path)]) == 0
    assert "pass --na COLUMN= with no code" in " ".join(capsys.readouterr().err.split())
    frame, notes, _ = read_source(SourceOptions(file=path, na=[option]), large=False)
    assert (frame["region"].isna().sum(), notes) == (gaps, [])
