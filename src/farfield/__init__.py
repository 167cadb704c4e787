"""Speech recognition with distant microphone arrays."""

import os

if not os.access(__path__[0], os.W_OK):
    from farfield.read_only import find_room_for_kernels

    find_room_for_kernels()
