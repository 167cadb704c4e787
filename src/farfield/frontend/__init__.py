"""Front-ends: chains of blocks that turn an array's channels into the audio that a recogniser hears."""
