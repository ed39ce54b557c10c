"""Results are ordinary values: they cross processes, and threads can draw them."""

import pickle
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import matplotlib as mpl
import pandas as pd
import pytest

import bayes_missing as bm
from testing.scenarios import ALL, scenario

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"sampler": bm.Sampler(draws=100), "seed": 1}


def copied(result):
    return pickle.loads(pickle.dumps(result))


def design(rng):
    return bm.ampute(bm.simulate(50, 0.6, seed=rng), "x2", 0.3, seed=rng)


@pytest.mark.slow
@pytest.mark.parametrize("name", ALL)
def test_a_fit_of_every_model_pickles_before_and_after_use(name):
    frame, options = scenario(name)
    fit = bm.fit(frame, **options, **QUICK)
    results = [fit]
    if name != "slope prior":  # FIML takes no prior
        results.append(bm.fiml(frame, **options))
    for result in results:
        unused = copied(result)
        assert repr(unused) == repr(result) == repr(copied(result))
        pd.testing.assert_frame_equal(unused.selection, result.selection)
    pd.testing.assert_frame_equal(copied(fit).impute(1)[0], fit.impute(1)[0])


@pytest.mark.slow
def test_every_kind_of_result_returns_from_a_process_pool(tmp_path):
    frame = bm.example("airquality")
    frame.to_csv(path := tmp_path / "air.csv", index=False)
    shift = bm.Shift("Ozone", 5)
    fit = bm.fit(frame, mechanism=shift, **QUICK)
    fit.check()
    calls = [
        (bm.fit, [frame], QUICK),
        (bm.fit, [bm.scan(path)], QUICK),
        (bm.fit, [bm.scan(path)], QUICK | {"mechanism": shift}),
        (bm.load, [fit.save(tmp_path / "fit.nc")], {}),
        (bm.fiml, [frame], {"mechanism": shift}),
        (bm.fiml, [bm.scan(path)], {"mechanism": shift}),
        (bm.patterns, [frame], {}),
        (bm.sensitivity, [frame, bm.Shift("Ozone", [-5, 5])], QUICK),
        (bm.compare_fits, [{"shift": fit}], {}),
        (fit.regress, ["Ozone ~ Wind"], {}),
        (bm.pool, [], {"estimates": [1.0, 2.0], "variances": [1.0, 1.0]}),
        (bm.ampute, [frame[["Wind", "Temp"]], "Wind", 0.3], {"seed": 1}),
    ]
    spawn = get_context("spawn")
    with ProcessPoolExecutor(1, spawn, warnings.simplefilter, ("ignore",)) as pool:
        for verb, arguments, options in calls:
            returned = pool.submit(verb, *arguments, **options).result()
            assert repr(returned) == repr(verb(*arguments, **options))


@pytest.mark.parametrize("verb", [partial(bm.fit, **QUICK), bm.fiml])
def test_a_copy_does_not_need_the_scanned_file(verb, tmp_path):
    bm.example("airquality").to_csv(path := tmp_path / "air.csv", index=False)
    result = verb(bm.scan(path), mechanism=bm.Shift("Ozone", 5))
    copy = copied(result)
    expected = result.regress("Ozone ~ Wind")
    path.unlink()
    assert copy.regress("Ozone ~ Wind").equals(expected)


def test_a_study_pickles():
    study = bm.study(design, bm.Corr("x1", "x2"), 0.6, repeats=3, methods="fiml", seed=1)
    assert repr(copied(study)) == repr(study)


@pytest.mark.slow
def test_threads_draw_the_same_page_and_leave_matplotlib_as_it_was(tmp_path):
    fit = bm.fit(bm.example("aptitude"), **QUICK)
    fit.plot("forest")  # pyplot settles its backend on first use
    alone = fit.report(tmp_path / "alone.html").read_bytes()
    before = dict(mpl.rcParams)
    with ThreadPoolExecutor(4) as pool:
        figures = [pool.submit(fit.plot, kind) for kind in ("forest", "matrix")]
        pages = list(pool.map(fit.report, [tmp_path / f"{k}.html" for k in range(3)]))
    assert dict(mpl.rcParams) == before
    assert all(figure.result().axes for figure in figures)
    assert [page.read_bytes() == alone for page in pages] == [True] * 3
