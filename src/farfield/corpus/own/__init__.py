"""Corpora that are not in AMI's layout: Kaldi folders, Lhotse manifests, and audio with STM files."""
