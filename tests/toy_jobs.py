"""Job functions that worker processes can import."""

import os
import signal

from farfield.errors import InputError


def upper(source, out_dir):
    text = source.read_text()
    (out_dir / "partial").write_text("")
    if text == "refuse":
        raise InputError(f"{source}: refused")
    if text == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    print("shouting")
    (out_dir / "text").write_text(text.upper())


def repeat(folder, times, out_dir):
    (out_dir / "text").write_text((folder / "text").read_text() * times)
