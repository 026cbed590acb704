"""Chapter 4: accuracy against the tail index of trained weights (Figure 2)."""
