"""From one's own recordings to text with word times."""

DEFAULT_MODEL = "parakeet_tdt"
