"""Internal: storing runs, and spreading them over workers. Nothing here knows of a study."""
