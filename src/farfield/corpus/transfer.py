"""One file over HTTP, resumed after any interruption and given its name only when whole."""

import re
import time
from collections.abc import Callable
from pathlib import Path

import requests

from farfield.errors import InputError

ATTEMPTS = 6  # in a row that bring no new byte
FIRST_WAIT_SECONDS = 0.5
TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 1 << 14  # a dropped connection loses the chunk in flight


class NotOnServer(InputError):
    """The server answered 404."""


def part_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.part")


def _continue(session: requests.Session, url: str, part: Path, report: Callable[[int], None]) -> int | None:
    """Add to `part` what one request brings. Returns the whole file's length, if the server tells it."""
    have = part.stat().st_size if part.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        status = response.status_code
        if status == 404:
            raise NotOnServer(f"{url}: not on the server (404)")
        if 400 <= status < 500 and status not in (408, 416, 429):
            raise InputError(f"{url}: the server answered {status} {response.reason}")
        extent = re.fullmatch(r"bytes (?:(\d+)-\d+|\*)/(\d+)", response.headers.get("Content-Range", ""))
        if status == 416 and extent and int(extent[2]) == have:
            return have
        if status == 416 or (status == 206 and not (extent and extent[1] == str(have))):
            part.unlink(missing_ok=True)
            raise requests.RequestException("the server would not resume")
        response.raise_for_status()
        part.parent.mkdir(parents=True, exist_ok=True)
        with part.open("ab" if status == 206 else "wb") as file:
            for chunk in response.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                report(file.tell())
        length = extent[2] if extent else response.headers.get("Content-Length", "")
        return int(length) if length.isdigit() else None


def fetch(
    session: requests.Session,
    url: str,
    path: Path,
    problem: Callable[[Path, bool], str | None],
    report: Callable[[int], None],
) -> None:
    """Download `url` to `path`; a file already there is taken as its beginning.

    `problem(file, length_confirmed)` says why a file cannot be accepted, and `report` hears how many bytes are here.
    """
    part = part_of(path)
    if path.exists() and not part.exists():
        path.rename(part)
    failures = most = 0
    while True:
        try:
            length = _continue(session, url, part, report)
            cause = "the connection dropped"
            if length is None or part.stat().st_size >= length:
                if (fault := problem(part, length is not None)) is None:
                    part.replace(path)
                    return
                cause = fault
                if length is not None:
                    part.unlink()
        except ValueError as error:  # how requests refuses a malformed address
            raise InputError(f"{url}: {error}") from None
        except requests.RequestException as error:
            cause = "no connection" if isinstance(error, requests.ConnectionError) else str(error)
        size = part.stat().st_size if part.exists() else 0
        failures, most = (0, size) if size > most else (failures + 1, most)
        if failures == ATTEMPTS:
            raise InputError(f"{url}: gave up after {ATTEMPTS} tries ({cause}); run again, or put the file at {path}")
        if failures:
            time.sleep(FIRST_WAIT_SECONDS * 2 ** (failures - 1))
