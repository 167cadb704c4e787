# A ReSpeaker's four microphones, on a square of 4.57 cm. Give only their raw channels, without the processed ones.
positions:  # [x, y, z] in metres, in channel order
  - [0.02285, 0.02285, 0.0]
  - [-0.02285, 0.02285, 0.0]
  - [-0.02285, -0.02285, 0.0]
  - [0.02285, -0.02285, 0.0]
