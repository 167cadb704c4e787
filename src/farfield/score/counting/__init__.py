"""Which words count, and the errors between a reference and a hypothesis."""
