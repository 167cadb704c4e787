"""Corpora: manifests, AMI, movement classes and test sets."""
