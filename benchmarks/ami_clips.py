"""`farfield transcribe` on the first seconds of real AMI meetings, scored against AMI's manual annotations.

python benchmarks/ami_clips.py CLIPS ami_public_manual_1.6.2.zip [--model M]

CLIPS holds <meeting>.flac, each from the meeting's start. A clip is ended at the last moment that no word spans, and
the clips are joined into one recording. It is transcribed twice: with the transcribers' segments as an RTTM file, each
scored alone; and with --no-diarize, where a clip's reference is all its talkers' words in order of time.
As the clips also hold speech that is not annotated, that is scored again without the words outside all segments.
"""

import harness  # isort: skip
import argparse
import json
import sys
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

STRIDE = 40  # seconds from one clip's start to the next; the rest is silence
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


def turns(tracks: list[AnnotatedSpeaker], end: float, offset: float) -> Iterator[Said]:
    for track in tracks:
        for turn in track.turns:
            timed = [(*(token.span or turn[:2]), " ".join(token.words)) for token in turn.tokens if token.words]
            if words := [(first + offset, last + offset, text) for first, last, text in timed if first < end >= last]:
                yield Said(
                    track.speaker.name, round(turn.start + offset, 3), round(min(turn.end, end) + offset, 3), words
                )


def show(name: str, pairs: list[tuple[str, str]]) -> None:
    print(name)
    for convention in ("verbatim", "kaldi", "whisper"):
        scored = [[normalise(text, convention) for text in pair] for pair in pairs]
        errors, words = np.sum([count_errors(*pair) for pair in scored], 0), sum(len(said) for said, _ in scored)
        print(f"  {convention:<9} WER {100 * errors.sum() / words:5.1f} %  of {words} words; sub, del, ins: {errors}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    options = parser.parse_args()
    clips, said = [], []
    with Archive(options.annotations) as archive:
        meetings = read_meetings(archive)
        for index, path in enumerate(sorted(options.clips.glob("*.flac"))):
            audio, tracks = open_audio(path), read_tracks(archive, meetings[path.stem], Faults())
            end = clean_end(tracks, min(audio.num_samples / SAMPLE_RATE, STRIDE - 1))
            clips.append(np.pad(audio.read(0, to_samples(end)), [(0, 0), (0, to_samples(STRIDE) - to_samples(end))]))
            said += turns(tracks, end, index * STRIDE)

    with tempfile.TemporaryDirectory() as name:
        wav, rttm, out = (Path(name) / f"clips.{ending}" for ending in ("wav", "rttm", "json"))
        write_wav(wav, clips)
        rttm.write_text(
            "".join(f"SPEAKER clips 1 {a} {b - a:.3f} <NA> <NA> {who} <NA> <NA>\n" for who, a, b, _ in said)
        )

        def transcribe(*more: str | Path) -> list[dict]:
            program = Path(sys.executable).with_name("farfield")
            timing = harness.command([program, "transcribe", "--model", options.model, *more, "-o", out, wav])()
            print(f"\n{timing.cpu_s:.1f} CPU s, {timing.peak_mb:.0f} MB")
            return json.loads(out.read_text())["segments"]

        heard = {(line["speaker"], line["start"]): line["plain"] for line in transcribe("--rttm", rttm)}
        show(f"With the RTTM file: {len(said)} segments", [(one.text, heard[one[:2]]) for one in said])
        spans = [(one.speaker, first, last) for one in said for first, last, _ in one.words]
        alone = [
            one for one in said if not any(who != one.speaker and a < one.end and b > one.start for who, a, b in spans)
        ]
        show(f"Those without overlap: {len(alone)} segments", [(one.text, heard[one[:2]]) for one in alone])
        found = [
            (word["start"], word["end"], word["plain"]) for line in transcribe("--no-diarize") for word in line["words"]
        ]

    def of_clip(words: list[tuple[float, float, str]], index: int) -> str:
        return " ".join(
            text for start, _, text in sorted(words, key=lambda word: word[:2]) if (start + 0.5) // STRIDE == index
        )

    truth = [word for one in said for word in one.words]
    annotated = [word for word in found if any(one.start - NEAR < word[0] < one.end + NEAR for one in said)]
    for name, words in (("Without it", found), ("Of that, the words in or near a segment", annotated)):
        show(f"{name}: {len(clips)} clips", [(of_clip(truth, at), of_clip(words, at)) for at in range(len(clips))])


if __name__ == "__main__":
    main()
