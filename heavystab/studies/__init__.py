"""Internal: one study for each chapter that runs one. Each extends ``runs.study.Study``."""
