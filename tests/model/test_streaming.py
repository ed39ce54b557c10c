"""Data read in pieces give the answers, errors and warnings of the same data in memory."""

import multiprocessing
import os
import re
import warnings
from concurrent.futures import ProcessPoolExecutor

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import bayes_missing as bm
from bayes_missing.files import limits, sources

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COLUMNS = ["x", "y", "w"]
QUICK = {"sampler": bm.Sampler(draws=50, chains=2, method="augmentation"), "seed": 1}
KINDS = ["dask", "parquet", "folder", "csv"]
SHIFTS = [
    bm.Shift("y", 2.0, where=lambda rows: rows["arm"] == "a"),
    bm.Shift(["y", "w"], -1.0, where=lambda rows: rows["arm"] == "b"),
]


def table(n=3000):
    """Sorted, so that no piece is like the whole; some lack a column, an arm or any value."""
    rng = np.random.default_rng(3)
    values = rng.standard_normal((n, 3)) + rng.standard_normal((n, 1))
    frame = pd.DataFrame(values[values[:, 0].argsort()], columns=COLUMNS)
    frame.loc[rng.random(n) < 0.3, "y"] = np.nan
    frame.loc[(rng.random(n) < 0.2) | (frame.index < n // 5), "w"] = np.nan
    frame.loc[n // 2 : 0.7 * n, COLUMNS] = np.nan
    return frame.assign(arm=np.where(frame.index < n // 3, "a", "b"), id=frame.index + 1)


@pytest.fixture
def in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "STREAM_BYTES", 0)
    monkeypatch.setattr(limits, "PIECE_BYTES", 6000)

    def convert(frame, kind):
        path = tmp_path / f"data.{kind}"
        if kind == "dask":
            return dd.from_pandas(frame, npartitions=11)
        if kind == "csv":
            frame.to_csv(path, index=False)
        else:
            frame.to_parquet(path, partition_cols=["arm"] if kind == "folder" else None)
        return path

    return convert


def outcome(verb, data, *arguments, **options):
    """The error or the warnings."""
    try:
        return [str(note) for note in verb(data, *arguments, **options).warnings]
    except bm.DataError as error:
        return str(error)


def assert_close(found, expected, rtol=1e-7):
    # Rounding moves these in steps: R-hat ranks the draws, and fmi is cut to six places.
    both = (
        pd.DataFrame(t).drop(columns=["r_hat", "fmi"], errors="ignore") for t in (found, expected)
    )
    assert_frame_equal(*both, rtol=rtol, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", [None, SHIFTS], ids=["mar", "shift"])
@pytest.mark.parametrize("kind", KINDS)
def test_fiml_and_the_posterior_equal_those_in_memory(in_pieces, kind, mechanism):
    data = in_pieces(table(), kind)
    found, expected = (bm.fiml(each, COLUMNS, mechanism=mechanism) for each in (data, table()))
    assert_close(found.summary(), expected.summary())
    assert (found.n, found.loglik) == (expected.n, pytest.approx(expected.loglik, rel=1e-12))
    found, expected = (bm.fit(d, COLUMNS, mechanism=mechanism, **QUICK) for d in (data, table()))
    assert_close(found.summary(), expected.summary(), 1e-6)
    with pytest.raises(bm.DataError, match="needs the rows in memory"):
        found.impute()


@pytest.mark.parametrize("kind", ["dask", "parquet", "csv"])
def test_patterns_equal_those_in_memory(in_pieces, kind):
    frame = table().assign(constant=2.5, nothing=np.nan)
    found, expected = bm.patterns(in_pieces(frame, kind)), bm.patterns(frame)
    for name in ("table", "columns", "coverage", "differences"):
        assert_close(getattr(found, name), getattr(expected, name))
    assert repr(found.warnings) == repr(expected.warnings)
    assert "'id' (row identifier)" in str(found.warnings[0])


def test_a_huge_offset_and_a_tiny_scale_lose_no_digits(in_pieces):
    frame = table().assign(x=lambda d: d["x"] + 1e12, y=lambda d: d["y"] * 1e-12)
    data, shift = in_pieces(frame, "parquet"), bm.Shift("w", 1)
    found, expected = (bm.fiml(each, COLUMNS, mechanism=shift) for each in (data, frame))
    np.testing.assert_allclose(found.sd, expected.sd, rtol=1e-8)
    np.testing.assert_allclose(found.corr, expected.corr, rtol=1e-8)
    np.testing.assert_allclose(found.mean, expected.mean, rtol=1e-7)


def test_a_small_dask_frame_and_a_dask_series_as_where():
    frame = table(200)
    lazy = dd.from_pandas(frame, npartitions=4)
    found, expected = (
        bm.fit(d[d["id"] > 60], COLUMNS, mechanism=bm.Shift("y", 1, where=where), **QUICK)
        for d in (lazy, frame)
        for where in [d[d["id"] > 60]["id"] % 2 == 0]
    )
    assert_close(found.summary(), expected.summary(), 1e-6)


def spoiled(name, cells):
    frame = table()
    column = frame[name].astype(object if isinstance(cells[max(cells)], str) else float)
    column[list(cells)] = list(cells.values())
    return frame.assign(**{name: column})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["dask", "csv"])
@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (spoiled("y", {1200: np.inf, 2900: -np.inf}), {}, "2 in all"),
        (spoiled("y", {9: np.inf, 1200: "<5", 2900: "oops"}), {}, "data row 1201"),
        (spoiled("y", {2900: -99}), {}, "-99 in 'y'"),
        (table().assign(w=3.0), {}, "constant: 3 in all 3000"),
        (table().assign(w=lambda d: d["w"].where(d.index < 0)), {}, "has no values"),
        (table().assign(w=lambda d: 1.0 * (d.index > 999)), {}, r"^\[\]$"),
        (table(), {"mechanism": [SHIFTS[0], bm.Shift("y", 1)]}, "share 1000 rows"),
        (table(), {"mechanism": bm.Shift("x", 1, SHIFTS[0].where)}, "in the 1000 rows of"),
        (table(), {"mechanism": bm.Shift("id", 1)}, "not among the modelled"),
        (table().iloc[:0], {}, "empty|no rows"),
    ],
)
def test_checks_see_all_the_rows(in_pieces, kind, frame, options, message):
    found = outcome(bm.fiml, in_pieces(frame, kind), COLUMNS, **options)
    assert re.search(message, str(found))
    if len(frame):
        in_memory = outcome(bm.fiml, frame, COLUMNS, **options)
        if isinstance(in_memory, list):  # the search for curves needs the rows
            in_memory = [text for text in in_memory if "curved" not in text]
        assert found == in_memory


@pytest.mark.parametrize("heap", [0, 300])
def test_a_code_among_many_distinct_values_is_judged_as_in_memory(heap):
    values = np.random.default_rng(1).integers(0, 30_000, 600_000)
    values[:heap] = 999
    frame = pd.DataFrame({"income": values})
    found = outcome(bm.patterns, dd.from_pandas(frame, npartitions=20))
    assert found == outcome(bm.patterns, frame)
    assert len(found) == bool(heap)


@pytest.mark.slow
def test_a_messy_text_file_is_read_as_in_memory(in_pieces, tmp_path):
    frame = spoiled("y", {5: "?", 2000: "-", 2500: "-99"}).assign(note='é "b"\nc')
    frame["y"] = frame["y"].map(lambda cell: str(cell).replace(".", ","))
    text = frame.to_csv(sep=";", decimal=",", index=False)
    (path := tmp_path / "messy.csv").write_text(f"A title\n{text}The end\n", "cp1252")
    options = {"na_values": -99, "encoding": "cp1252"}
    with warnings.catch_warnings(record=True, action="always") as caught:
        expected, found = bm.fiml(bm.read(path, **options)), bm.fiml(bm.scan(path, **options))
    assert_close(found.summary(), expected.summary())
    notes = [str(each.message) for each in caught]
    assert notes[: len(notes) // 2] == notes[len(notes) // 2 :]

    path.write_text("a,b\n" + "1,2\n" * 9000 + "3\n" + "1,2\n" * 9000)
    assert "Line 9002 has 1 cell" in outcome(bm.fiml, path)
    path.write_text("a;b\n" + "1;2\n" * 9000 + "1,5;2\n" * 9000)
    assert 'Pass `decimal=","`' in outcome(bm.fiml, path)


def test_labels_stay_text_in_a_piece_where_they_look_like_numbers(in_pieces):
    frame = table().assign(arm=lambda d: np.where(d.index < 2500, "one", "2"))
    shift = bm.Shift("y", 1, where=lambda rows: rows["arm"] == "2")
    found, expected = (bm.fiml(d, mechanism=shift) for d in (in_pieces(frame, "csv"), frame))
    assert_close(found.summary(), expected.summary())


def test_a_fit_without_rows_does_the_rest_even_after_saving(in_pieces, tmp_path):
    path = in_pieces(table(), "parquet")
    fit, expected = (bm.fit(d, COLUMNS, mechanism=SHIFTS, **QUICK) for d in (path, table()))
    fit.save(tmp_path / "fit.nc")
    path.unlink()
    for found in (fit, bm.load(tmp_path / "fit.nc")):
        for ask in (
            lambda each: each.summary(),
            lambda each: each.compare(also=["thorndike", "mean_imputation"]),
            lambda each: each.regress("y ~ x"),
            lambda each: each.patterns().table,
        ):
            assert_close(ask(found), ask(expected), 1e-6)
        assert found.mechanism[0].where == (1000, 3000)
        for refused in (found.missing, found.impute, found.check, found.log_likelihood):
            with pytest.raises(bm.DataError, match="needs the rows in memory"):
                refused()


@pytest.mark.slow
def test_a_sweep_of_shifts_equals_that_in_memory(in_pieces):
    found, expected = (
        bm.sensitivity(data, bm.Shift("y", [-1, 0, 1]), columns=COLUMNS, threshold=0, **QUICK)
        for data in (in_pieces(table(), "csv"), table())
    )
    assert_close(found.table, expected.table, 1e-6)


def test_what_cannot_be_done_in_pieces_says_so(in_pieces, monkeypatch):
    lazy, path = in_pieces(table(), "dask"), in_pieces(table(), "parquet")
    mask = bm.Shift("y", 1, where=table()["arm"] == "a")
    relative = bm.Shift("y", 1, where=lambda rows: rows["x"] > rows["x"].median())
    for options in (
        {"mechanism": bm.Selection("y", 0.5, ["x"])},
        {"types": {"y": bm.Censored(lower=-9)}},
        {"covariates": ["arm"]},
        {"columns": ["x", "arm"]},
    ):
        assert "needs the rows in memory" in outcome(bm.fiml, lazy, **options)
    assert "must be a Dask Series" in outcome(bm.fiml, lazy, mechanism=mask)
    assert "must be a function" in outcome(bm.fiml, bm.scan(path), mechanism=mask)
    assert "depends on the other rows" in outcome(bm.fiml, path, mechanism=relative)
    assert bm.fiml(path, mechanism=mask).n == 2399  # a file that fits is then read whole
    monkeypatch.setattr(limits, "MAX_STATISTICS_BYTES", 200)
    assert "too many patterns" in outcome(bm.fiml, path)


def test_a_file_that_changes_between_readings_is_refused(in_pieces):
    options = {"mechanism": bm.Shift("y", 1), "robust": False}  # FIML then reads on first use
    fit = bm.fit(in_pieces(table(), "parquet"), COLUMNS, **options, **QUICK)
    in_pieces(spoiled("x", {7: 0.0}), "parquet")
    with pytest.raises(bm.DataError, match="changed between two readings"):
        fit.compare()


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **local
        ) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.mark.slow
def test_a_worker_lost_midway_changes_nothing(client, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "HEAD_ROWS", 100)  # so that only a full pass meets the fault
    lost, parent = tmp_path / "lost", os.getpid()

    def fragile(part):
        """Ends its own worker, once."""
        if 2000 in part.index and os.getpid() != parent and not lost.exists():
            lost.touch()
            os._exit(1)
        return part

    lazy = dd.from_pandas(table(), npartitions=11)
    lazy = lazy.map_partitions(fragile, meta=lazy)
    with dask.config.set(scheduler=client):
        found = bm.fiml(lazy, COLUMNS, mechanism=bm.Shift("y", 1, where=lazy["arm"] == "a"))
    expected = bm.fiml(table(), COLUMNS, mechanism=bm.Shift("y", 1, where=SHIFTS[0].where))
    assert lost.exists()
    assert_close(found.summary(), expected.summary())


@pytest.mark.slow
def test_a_sweep_gives_the_same_numbers_on_any_executor(client):
    def sweep(executor):
        mechanism = bm.Selection("y", [-0.5, 0], ["x"])
        options = {"sampler": bm.Sampler(draws=20, chains=2), "seed": 1, "executor": executor}
        return bm.sensitivity(table(200), mechanism, columns=["x", "y"], **options).table

    expected = sweep(None)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        for executor in (processes, client.get_executor()):
            assert_frame_equal(sweep(executor), expected, check_exact=True)
