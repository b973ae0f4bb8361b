"""The one reader of users' data files: CSV and other delimited text, workbooks, SPSS and Stata.

``read_table`` finds the table and interprets no cell. The other calls read a column of it as
numbers or as labels, so a stray word matters only in a column that is used.
"""

from taxosim.files.columns import find_column, holds_numbers, labels, numbers
from taxosim.files.origin import Origin, origin, place
from taxosim.files.read import read_table

__all__ = [
    "Origin",
    "find_column",
    "holds_numbers",
    "labels",
    "numbers",
    "origin",
    "place",
    "read_table",
]
