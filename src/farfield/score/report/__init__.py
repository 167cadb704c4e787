"""The tables, plots and pages of a results folder, and results on the terminal."""
