"""What a command in `wav.scp` or a manifest would give. Those that only pick files, channels and a rate are not run."""

import getopt
import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from farfield.audio.reader import inspect_file
from farfield.corpus.own.conversion import Conversion
from farfield.corpus.own.listing import ArrayFile, Listing, roots
from farfield.errors import InputError

_PIPE = "-"
_SOX_LONG = ["type=", "encoding=", "bits=", "rate=", "channels=", "combine=", "no-dither", "ignore-length"]
_SOX_SHORT = {"--type": "-t", "--rate": "-r", "--channels": "-c"}
_FFMPEG_FLAGS = {"-nostdin", "-y", "-vn", "-hide_banner", "-nostats", "-bitexact"}
_FFMPEG_IDLE = {"-f", "-ar", "-acodec", "-c:a", "-ab", "-b:a", "-threads", "-v", "-loglevel", "-sample_fmt"}


class Plain(NamedTuple):
    """What one program does. Rates and encodings are passed over, as all audio is read at 16 kHz."""

    files: list[str]  # side by side
    columns: tuple[int, ...] | None = None  # None: all
    mixed: bool = False  # down to one channel
    claimed_rate: int | None = None  # of the input, in place of its header's


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("not a plain form")


def _columns(numbers: list[str], first: int) -> tuple[int, ...]:
    _require(numbers and all(number.isdecimal() and int(number) >= first for number in numbers))
    return tuple(int(number) - first for number in numbers)


def _sox(words: list[str]) -> Plain:
    """Each file follows its own options. The last is the pipe, and effects follow it."""
    files: list[tuple[str, dict[str, str]]] = []
    words = [word for word in words if not re.fullmatch(r"-V\d?", word)]
    while len(files) < 2 or files[-1][0] != _PIPE:
        options, (name, *words) = getopt.getopt(words, "t:e:b:r:c:MqDRGs2", _SOX_LONG)
        files.append((name, {_SOX_SHORT.get(option, option): value for option, value in options}))
    *inputs, (_, output) = files
    given = {option: value for _, options in inputs for option, value in options.items()}
    _require(len(inputs) == 1 or "-M" in given or "merge" in given.values())
    _require(given.get("-t") != "raw")
    effects = re.fullmatch(
        r"(?:(?:remix(?P<picked>(?: \d+)+)|(?P<mixed>remix -|channels 1)|rate(?: -\w+)* [\d.]+k?|dither(?: -\w)?) )*",
        "".join(f"{word} " for word in words),
    )
    if not effects or words.count("remix") > 1:
        raise ValueError("not a plain form")
    _require(output.get("-c", "1") in ("1", str(len((effects["picked"] or "").split()) or len(inputs))))
    # Kaldi's AMI recipe has `-c 1` before the input, to "select a single channel only".
    first = (0,) if given.get("-c") == "1" and len(inputs) == 1 else None
    return Plain(
        [name for name, _ in inputs],
        _columns(effects["picked"].split(), 1) if effects["picked"] else first,
        bool(effects["mixed"]) or output.get("-c") == "1",
        round(float(given["-r"].replace("k", "e3"))) if "-r" in given else None,
    )


def _sph2pipe(words: list[str]) -> Plain:
    options, (name,) = getopt.gnu_getopt(words, "f:c:pua")
    return Plain([name], next((_columns([value], 1) for option, value in options if option == "-c"), None))


def _flac(words: list[str]) -> Plain:
    return Plain(getopt.gnu_getopt(words, "cdsf", ["stdout", "decode", "silent", "totally-silent"])[1])


def _ffmpeg(words: list[str]) -> Plain:
    *rest, output = (word for word in words if word not in _FFMPEG_FLAGS)
    options = dict(zip(rest[::2], rest[1::2], strict=True))
    _require(output in (_PIPE, "pipe:", "pipe:1") and rest.count("-i") == 1 and "-ar" not in rest[: rest.index("-i")])
    _require(options.keys() <= {"-i", "-ac", "-af", "-map_channel", *_FFMPEG_IDLE} and options.get("-ac", "1") == "1")
    picks = [value for option, value in zip(rest[::2], rest[1::2], strict=True) if option in ("-af", "-map_channel")]
    numbers = [re.sub(r"^(0\.0\.|pan=(mono|1c)\|c0=c)", "", pick) for pick in picks]
    return Plain([options["-i"]], _columns(numbers, 0) if numbers else None, options.get("-ac") == "1")


def _wav_copy(words: list[str]) -> Plain:
    _require(words[1:] == [_PIPE])
    return Plain(words[:1])


_PROGRAMS: dict[str, Callable[[list[str]], Plain]] = {
    "sox": _sox,
    "sph2pipe": _sph2pipe,
    "flac": _flac,
    "ffmpeg": _ffmpeg,
    "wav-copy": _wav_copy,
    "cat": Plain,
}


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    return list(lexer)


def parse_plain(command: str) -> Plain | None:
    """Later programs in a pipeline may add one choice of channels, and a mix-down."""
    stages: list[list[str]] = [[]]
    try:
        for word in _words(re.sub(r"\s2> ?/dev/null", "", command)):
            _require(not re.search(r"[$`]|^[();<>&]", word))
            stages = [*stages, []] if word == "|" else [*stages[:-1], [*stages[-1], word]]
        plain, *later = (_PROGRAMS[Path(program).name](words) for program, *words in stages)
        _require(len(plain.files) == 1 or (plain.files and Path(stages[0][0]).name == "sox"))
        for stage in later:
            _require(stage.files == [_PIPE] and not stage.claimed_rate)
            _require(not (stage.columns and (plain.columns or plain.mixed)))
            plain = plain._replace(columns=plain.columns or stage.columns, mixed=plain.mixed or stage.mixed)
    except ValueError, KeyError, OverflowError, getopt.GetoptError:
        return None
    return None if len(plain.files) > 1 and (plain.columns or plain.mixed) else plain


def _without_running(plain: Plain, folder: Path, where: str, listing: Listing) -> list[ArrayFile] | None:
    paths = [listing.locate(name, folder, where) for name in plain.files]
    if len(paths) == 1 and not (plain.mixed or plain.claimed_rate):
        return [ArrayFile(where, paths[0], 0, plain.columns)]
    try:
        files = list(map(inspect_file, paths))
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if any(plain.claimed_rate not in (None, file.rate) for file in files):
        return None
    if plain.mixed and len(plain.columns or range(files[0].num_channels)) > 1:
        mix = Conversion("mix", str(paths[0]), (paths[0],))
        return None if plain.columns else [ArrayFile(where, listing.convert(mix), 0)]
    columns = [plain.columns or tuple(range(file.num_channels)) for file in files]
    return [ArrayFile(where, path, sum(map(len, columns[:i])), columns[i]) for i, path in enumerate(paths)]


def require_permission(command: str, where: str, listing: Listing) -> None:
    if not listing.run_commands:
        advice = (
            "none is run for this speech, so write its output to a file and name that"
            if listing.run_commands is None
            else "if you trust it, set 'run_commands: true' under 'corpus' in the experiment, or give a script "
            "--run-commands"
        )
        raise InputError(
            f"{where}: is a command that does more than pick a file, a channel and a rate ('{command[:80]}'); {advice}"
        )


def place_of(command: str, folder: Path) -> tuple[Path, tuple[Path, ...]]:
    """The folder from which most of a command's words name files, and those files."""
    words = command.split()
    with suppress(ValueError):
        words = _words(command)
    named = {root: [root / word for word in words if os.path.isfile(root / word)] for root in roots(folder)}  # noqa: PTH113
    root = max(named, key=lambda root: len(named[root]))
    return root, tuple(named[root])


def read_command(command: str, folder: Path, where: str, listing: Listing) -> list[ArrayFile]:
    """The files that hold the command's output, with its channels counted from 0."""
    if (plain := parse_plain(command)) and (files := _without_running(plain, folder, where, listing)):
        return files
    require_permission(command, where, listing)
    root, reads = place_of(command, folder)
    return [ArrayFile(where, listing.convert(Conversion("command", command, reads, str(root))), 0)]
