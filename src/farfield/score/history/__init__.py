"""Earlier runs of a work folder: their settings and error counts, and what changed between two."""
