"""Audio files and the signal operations that several subjects share."""

SAMPLE_RATE = 16_000


def to_samples(seconds: float) -> int:
    """The one rule from seconds to samples."""
    return round(seconds * SAMPLE_RATE)
