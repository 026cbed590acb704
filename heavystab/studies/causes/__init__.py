"""Chapter 10: what changes when α alone does."""
