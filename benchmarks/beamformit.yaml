# BeamformIt with its AMI settings as a front-end, for a row beside ds8's. Run from the repository's root.
blocks:
  - benchmarks.beamformit_block:BeamformIt:
      program: BeamformIt  # a path, or a name on PATH
