"""Speech recognition with distant microphone arrays."""
