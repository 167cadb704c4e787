"""`farfield transcribe` on the first seconds of real AMI meetings, scored against AMI's manual annotations.

python benchmarks/ami_clips.py CLIPS ami_public_manual_1.6.2.zip [--model M] [--turns none given found] [--keep DIR]

CLIPS holds <meeting>.flac, each from the meeting's start. A clip is ended at the last moment that no word spans.

none   With --no-diarize, against all talkers' words in order of time.
given  With the transcribers' segments as an RTTM file, each scored alone.
found  With the diariser's turns, through `farfield score`.

The clips also hold speech that is not annotated, so `none` and `found` are scored again without the words that lie
outside all segments.
"""

import harness  # isort: skip
import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.reader import open_audio
from farfield.audio.writer import write_wav
from farfield.corpus.annotations import AnnotatedSpeaker, read_meetings, read_tracks
from farfield.corpus.archive import Archive
from farfield.corpus.faults import Faults
from farfield.score.counting.alignment import count_errors
from farfield.score.counting.conventions import normalise
from farfield.transcribe import DEFAULT_MODEL

CONVENTIONS = ("verbatim", "kaldi", "whisper")
NEAR = 0.25  # seconds


class Said(NamedTuple):
    speaker: str
    start: float
    end: float
    words: list[tuple[float, float, str]]

    @property
    def text(self) -> str:
        return " ".join(word for *_, word in self.words)


def clean_end(tracks: list[AnnotatedSpeaker], seconds: float) -> float:
    spans = [token.span for track in tracks for token in track.tokens if token.words and token.span]
    while cut := [start for start, end in spans if start < seconds < end]:
        seconds = min(cut)
    return seconds


def turns(tracks: list[AnnotatedSpeaker], end: float) -> Iterator[Said]:
    for track in tracks:
        for turn in track.turns:
            timed = [(*(token.span or turn[:2]), " ".join(token.words)) for token in turn.tokens if token.words]
            if words := [(first, last, text) for first, last, text in timed if first < end >= last]:
                yield Said(track.speaker.name, round(turn.start, 3), round(min(turn.end, end), 3), words)


def prepare(clips: Path, annotations: Path, folder: Path) -> dict[str, list[Said]]:
    """Write `audio/`, `ref.rttm` and `ref.stm`. Returns each meeting's segments."""
    said = {}
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    with Archive(annotations) as archive:
        meetings = read_meetings(archive)
        for path in sorted(clips.glob("*.flac")):
            audio, tracks = open_audio(path), read_tracks(archive, meetings[path.stem], Faults())
            end = clean_end(tracks, audio.num_samples / SAMPLE_RATE)
            write_wav(folder / "audio" / f"{path.stem}.wav", [audio.read(0, to_samples(end))])
            said[path.stem] = list(turns(tracks, end))
    with (folder / "ref.rttm").open("w") as rttm, (folder / "ref.stm").open("w") as stm:
        for name, segments in said.items():
            for one in segments:
                rttm.write(
                    f"SPEAKER {name} 1 {one.start} {one.end - one.start:.3f} <NA> <NA> {one.speaker} <NA> <NA>\n"
                )
                stm.write(f"{name} 1 {one.speaker} {one.start} {one.end} {one.text}\n")
    return said


def transcribe(folder: Path, model: str, name: str, *more: str | Path) -> dict[str, list[dict]]:
    """Each meeting's segments. All meetings' STM and RTTM lines are left in `<name>.stm` and `<name>.rttm`."""
    options = ["--model", model, "--force", "--format", "json,stm,rttm", *more, "-o", folder / name]
    timing = harness.command([harness.FARFIELD, "transcribe", *options, folder / "audio"])()
    print(f"\nTurns: {name}. {timing.cpu_s:.1f} CPU s, {timing.peak_mb:.0f} MB")
    for ending in ("stm", "rttm"):
        lines = (path.read_text() for path in sorted((folder / name).glob(f"[!.]*.{ending}")))
        (folder / f"{name}.{ending}").write_text("".join(lines))
    return {path.stem: json.loads(path.read_text())["segments"] for path in (folder / name).glob("[!.]*.json")}


def show(name: str, pairs: list[tuple[str, str]]) -> None:
    print(name)
    for convention in CONVENTIONS:
        scored = [[normalise(text, convention) for text in pair] for pair in pairs]
        errors, words = np.sum([count_errors(*pair) for pair in scored], 0), sum(len(said) for said, _ in scored)
        print(f"  {convention:<9} WER {100 * errors.sum() / words:5.1f} %  of {words} words; sub, del, ins: {errors}")


def in_order(words: list[tuple[float, float, str]]) -> str:
    return " ".join(text for *_, text in sorted(words, key=lambda word: word[:2]))


def is_annotated(time: float, segments: list[Said]) -> bool:
    return any(one.start - NEAR < time < one.end + NEAR for one in segments)


def without_turns(folder: Path, model: str, said: dict[str, list[Said]]) -> None:
    everywhere, annotated = [], []
    for name, lines in transcribe(folder, model, "none", "--no-diarize").items():
        truth = in_order([word for one in said[name] for word in one.words])
        found = [(word["start"], word["end"], word["plain"]) for line in lines for word in line["words"]]
        near = [word for word in found if is_annotated(word[0], said[name])]
        everywhere.append((truth, in_order(found)))
        annotated.append((truth, in_order(near)))
    show(f"All words of {len(said)} clips", everywhere)
    show("The words in or near a segment", annotated)


def with_given_turns(folder: Path, model: str, said: dict[str, list[Said]]) -> None:
    pairs, alone = [], []
    for name, lines in transcribe(folder, model, "given", "--rttm", folder / "ref.rttm").items():
        written = {(line["speaker"], line["start"]): line["plain"] for line in lines}
        for one in said[name]:
            pairs.append((one.text, written[one.speaker, one.start]))
            others = (word for other in said[name] if other.speaker != one.speaker for word in other.words)
            if not any(start < one.end and end > one.start for start, end, _ in others):
                alone.append(pairs[-1])
    show(f"All {len(pairs)} segments", pairs)
    show(f"The {len(alone)} without overlap", alone)
    show_who_said_what(folder, "given")


def with_found_turns(folder: Path, model: str, said: dict[str, list[Said]]) -> None:
    found = transcribe(folder, model, "found")
    for name, segments in said.items():
        true_count, count = len({one.speaker for one in segments}), len({line["speaker"] for line in found[name]})
        print(f"  {name}: {count} of {true_count} speakers")
    print("All words")
    rates = show_who_said_what(folder, "found")
    print("  " + ", ".join(f"{key} {value:.1f} %" for key, value in rates.items() if key.startswith("der")))
    with (folder / "annotated.stm").open("w") as stm:
        for name, lines in found.items():
            for line in lines:
                words = (word["plain"] for word in line["words"] if is_annotated(word["start"], said[name]))
                stm.write(f"{name} 1 {line['speaker']} {line['start']} {line['end']} {' '.join(words)}\n")
    print("The words in or near a segment")
    show_who_said_what(folder, "annotated")


def show_who_said_what(folder: Path, name: str) -> dict[str, float]:
    files = ["--ref", folder / "ref.stm", "--hyp", folder / f"{name}.stm"]
    for convention in CONVENTIONS:
        printed = harness.command([harness.FARFIELD, "score", *files, "--convention", convention, "--json"])().result
        rates = json.loads(printed)["all"]
        print(f"  {convention:<9} cpWER {rates['cpwer']:5.1f} %, tcpWER {rates['tcpwer']:5.1f} %")
    return rates


def main() -> None:
    runs = {"none": without_turns, "given": with_given_turns, "found": with_found_turns}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--turns", nargs="+", choices=runs, default=runs)
    parser.add_argument("--keep", type=Path, help="a folder for the references and transcripts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        said = prepare(options.clips, options.annotations, folder)
        for name in options.turns:
            runs[name](folder, options.model, said)


if __name__ == "__main__":
    main()
