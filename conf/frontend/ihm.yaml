# Each speaker's own headset: the best that a distant microphone could hope for.
source: headsets
