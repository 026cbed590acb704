"""Chapter 3: the gap on uniform data (Figures 1 and 3)."""
