"""A user's table of numbers.

A table is a rectangle under one header. Lines without data above or below it are left out and
named. Each column is all numbers or all text, and one decimal mark fits the columns that are used.
No row that holds data is ever left out on a guess. Anything else is refused.

``text`` and ``sheets`` turn a file into rows of ``cells``. ``layout`` finds the rectangle among
those rows, and ``columns`` makes numbers of it. ``read`` joins these steps.
"""

from heavystab.readers.tables.collinear import collinear
from heavystab.readers.tables.read import Table, load_table, read_table

__all__ = ["Table", "collinear", "load_table", "read_table"]
