"""Where sound comes from: maps over azimuth, the sources in them, and their tracks over time."""
