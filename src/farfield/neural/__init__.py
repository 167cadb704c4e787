"""Neural recognisers."""
