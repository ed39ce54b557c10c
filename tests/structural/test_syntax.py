"""What the parser reads, and what it refuses by name."""

import re

import numpy as np
import pytest

import bayes_missing as bm
from bayes_missing.structural.syntax import parse_model
from testing.structural import factors

DATA = factors(150, np.random.default_rng(1)).data


def test_lines_continue_and_comments_end_them():
    syntax = parse_model("f =~ a +  # ~ b\n  1e+1*b\n + `c; #d` ! g =~ h\n\n a + b ~ 0; f~1")
    assert [*map(str, syntax.links)] == [
        "f =~ a",
        "f =~ b",
        "f =~ c; #d",
        "a ~ 1",
        "b ~ 1",
        "f ~ 1",
    ]
    assert [*syntax.links.values()] == [[], [(10.0,)], [], [(0.0,)], [(0.0,)], []]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("f <~ x1 + x2", "Composites"),
        ("x1 ~ a*x2; a > 0", "Inequality"),
        ("x1 ~*~ x1", "Scaling factors"),
        ("level: 1\n x1 ~ x2", "Blocks such as"),
        ("x1 ~ x2:x3", "Interactions"),
        ('efa("e")*f =~ x1 + x2', "Exploratory"),
        ("x1 ~ lower(0)*x2", "modifier lower"),
        ("x1 ~ a*x2 + b*x3; a == b^2", "not linear"),
        ("x1 ~ a*x2; a == 1; a == 2", "contradicts"),
        ("x1 ~ x2 x3", "not a name"),
        ("x1 ~ x2 +", "missing beside"),
        ("x1 ~ x2 x3 ~ x4", "two operators"),
        ("x1 ~ 1*x2 + 2*x2", "given both"),
        ("x1 ~ c(1, 2)*x2", "Pass `group=`"),
        ("x1 ~ a*x2; d := e * 2", "'e' is not a label"),
        ("x1 ~ a*x2; d := e; e := d", "depend on themselves"),
        ("x1 ~ a*x2; d := __import__(a)", "not a known function"),
        ("x1 ~ x22", "Did you mean 'x2'"),
        ("x1 | t1; x1 ~ x2", "0 thresholds"),
        ("f =~ x1 + x2; x2 ~ f", "the same path"),
        ("x1 ~ x2; x1 ~~ 0*x1", "cannot give the columns a covariance"),
        ("no_such_file.lav", "cannot be read"),
        ("x1 ~~ 1*x1; x1 ~ 0", "nothing to estimate"),
        ("p =~ 0; x1 ~ p", "Phantom"),
        ("# x1 ~ x2", "no equation"),
    ],
)
def test_a_fault_is_named(model, message):
    with pytest.raises(bm.DataError, match=re.escape(message)):
        bm.fiml(DATA, model=model)


def test_a_model_may_be_a_file_and_a_label_a_keyword(tmp_path):
    path = tmp_path / "model.lav"
    path.write_text("x2 ~ lambda*x1\r\nhalf.way := lambda / 2\r\n", encoding="utf-8-sig")
    table = bm.fiml(DATA, model=path).parameters()
    np.testing.assert_allclose(table.loc["half.way"][:2] * 2, table.loc["x2 ~ x1"][:2], 1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"covariates": ["x7"]}, "`covariates`"),
        ({"multilevel": "x7"}, "`multilevel`"),
        ({"outcome": "x1 ~ x3"}, "`outcome`"),
        ({"equal": "loadings"}, "needs `group=`"),
        ({"mechanism": bm.Selection("x2", "free")}, "free slope"),
        ({"sampler": bm.Sampler(method="augmentation")}, "Augmentation"),
    ],
)
def test_what_cannot_join_a_model_is_refused(arguments, message):
    with pytest.raises(bm.DataError, match=message):
        bm.fit(DATA, model="f =~ x1 + x2 + x3", **arguments)
