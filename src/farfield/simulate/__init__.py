"""Simulated meetings in the layout of the AMI corpus."""
