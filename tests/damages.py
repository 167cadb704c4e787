"""Ways in which a file is damaged. Each leaves its modification time as it was."""

import os


def truncate(path):
    _rewrite(path, lambda data: data[: len(data) // 2])


def zero(path):
    """The second half of all but the zeros that it ends in."""
    _rewrite(path, lambda data: data[: len(data.rstrip(b"\0")) // 2].ljust(len(data), b"\0"))


def empty(path):
    _rewrite(path, lambda data: b"")


def remove(path):
    path.unlink()


def _rewrite(path, change):
    before = path.stat()
    path.write_bytes(change(path.read_bytes()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGES = (truncate, zero, empty, remove)
