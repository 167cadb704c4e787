"""Experiments: their settings, the jobs that follow from them, and running those by stage."""
