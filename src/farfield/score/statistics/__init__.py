"""Error rates of test sets, with their intervals, paired tests and breakdowns."""
