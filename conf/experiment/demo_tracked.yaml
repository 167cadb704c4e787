# The demo, and `tracked` against `gss` with models that were trained on the beamformer's output.
#   ./run.sh --conf demo_tracked --work-dir work/demo
include: demo

systems:
  - {frontend: tracked, set: OE, trained_on: ds8, adaptation: [none, cmllr]}
  - {frontend: [gss, tracked], set: OE, trained_on: ds8, model: tdnn}
