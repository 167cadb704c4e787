"""Pronunciations, the n-gram language model, and the graph that joins them."""
