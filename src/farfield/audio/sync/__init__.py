"""Bringing the channels of several devices into step."""
