"""Which edits of an R file can touch a function. This needs no R."""

import pytest

from taxosim.simulation.usercode.r.statements import packages, reached, sourced, statements

TEXT = """
library(stats); source("tools.R")
LEVEL <- 0.95
weights <- c(1,
  2)
centre <- function(x) mean(x) +
  11
sign_of <- function(x) if (x > 0)
  12 else 13
fit <- function(x, label = "# no comment") {
  y <- centre(x)
  -14
  lm("y ~ scaled(x)", sign_of(LEVEL), MASS::ginv)
}
scaled = function(x) x / 15
other <- function(x) {
  16
}
"""


def after(old="", new="", text=TEXT):
    assert old in text
    return reached({"a.R": text.replace(old, new)}, "fit", ["ml"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("fit <- function(x, ", "# it's {new\n\nfit <-\n  function(x,  # why\n "),
        ("  -14\n", "\n  - 14; \n\n"),
        ("16", "0"),
        ("other <- ", "ALPHA <- 0.05\nadded <- function(x) r'(\")'\nother <- "),
    ],
)
def test_comments_layout_and_other_functions_are_free(old, new):
    assert after(old, new) == after()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *[(number, "0") for number in ("0.95", "11", "12", "13", "14", "15", "2)")],
        ("no comment", "no remark"),
        ("centre(x)\n  -14", "centre(x)  -14"),
        ("other <- ", "mean <- "),
        ("other <- ", "est_ml <- "),
        ("other <- ", "dscaled <- "),
        ("other <- ", "summary.lm <- "),
        ("other <- ", "options(digits = 3)\nother <- "),
        ("other <- ", "LEVEL <- 0.9\nother <- "),
        ("  16\n}", "  16\n}; LEVEL <<- 1"),
        ('source("tools.R")\nLEVEL <- 0.95', 'LEVEL <- 0.95\nsource("tools.R")'),
    ],
)
def test_all_else_is_an_edit(old, new):
    assert after(old, new) != after()


def test_a_name_that_is_looked_up_could_be_any():
    text = TEXT.replace("centre(x)\n", "do.call(label, list(x))\n")
    assert after("16", "0", text) != after(text=text)


def test_sourced_files_and_packages_are_found():
    assert (sourced(TEXT), packages(statements(TEXT))) == (
        ["tools.R"],
        {"MASS": True, "stats": True},
    )
