"""Internal: the paper's formulas and points, and the checks of its statements."""
