# AMI's Array1: eight microphones on a circle of radius 0.1 m, 45 degrees apart, counter-clockwise from +x.
positions:  # [x, y, z] in metres, in channel order
  - [0.1, 0.0, 0.0]
  - [0.0707107, 0.0707107, 0.0]
  - [0.0, 0.1, 0.0]
  - [-0.0707107, 0.0707107, 0.0]
  - [-0.1, 0.0, 0.0]
  - [-0.0707107, -0.0707107, 0.0]
  - [0.0, -0.1, 0.0]
  - [0.0707107, -0.0707107, 0.0]
