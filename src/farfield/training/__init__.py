"""The one training loop, for every network in the package."""
