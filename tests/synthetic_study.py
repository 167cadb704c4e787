"""Studies with made-up decodes of known error rates, in the shape of the paper's."""

import zlib

import numpy as np

from farfield.corpus.manifests import CLASSES, Segment, write_segments
from farfield.decode.hypotheses import Word, write_hypotheses
from farfield.frontend.enhanced import DELAYS, store_recording
from farfield.score.study import Study, System

VOCABULARY = (
    "the i you and we to a it that uh so is of um yeah okay remote control button think should have battery design "
    "colour cost twenty five users screen maybe don't it's mm-hmm rubber case meeting next price easy find gonna"
)
MICROPHONES = {"ihm": 1, "sdm": 1, "ds2": 2, "ds4": 4, "ds8": 8, "mvdr8": 8, "concat2": 2, "concat4": 4}
# Front-end, normalisation, model and adaptation, with the chance that a word goes wrong.
PAPER = {
    ("ihm", "none", "tri", "none"): 0.17,
    ("ihm", "cmvn", "tri", "none"): 0.16,
    ("sdm", "none", "tri", "none"): 0.52,
    ("sdm", "cmvn", "tri", "none"): 0.50,
    ("ds2", "none", "tri", "none"): 0.47,
    ("ds2", "cmvn", "tri", "none"): 0.45,
    ("ds4", "none", "tri", "none"): 0.43,
    ("ds4", "cmvn", "tri", "none"): 0.41,
    ("ds8", "none", "tri", "none"): 0.39,
    ("ds8", "cmvn", "mono", "none"): 0.58,
    ("ds8", "cmvn", "tri", "none"): 0.37,
    ("ds8", "cmvn", "tri", "cmllr_supervised"): 0.28,
    ("ds8", "cmvn", "tri", "cmllr"): 0.35,
    ("ds8", "cmvn", "sat", "cmllr"): 0.35,
    ("mvdr8", "cmvn", "tri", "none"): 0.36,
    ("concat2", "cmvn", "spr", "none"): 0.45,
    ("concat2", "cmvn", "2m", "none"): 0.42,
    ("concat4", "cmvn", "spr", "none"): 0.50,
    ("concat4", "cmvn", "2m", "none"): 0.43,
}


def _words(rng, count):
    vocabulary = VOCABULARY.split()
    return [vocabulary[int(len(vocabulary) * x**2)] for x in rng.random(count)]


def make_segments(name, count, speakers=16, classes=CLASSES):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    segments, clocks = [], [0] * speakers
    for i in range(count):
        speaker, words = int(rng.integers(speakers)), _words(rng, int(rng.integers(0, 21)))
        start = clocks[speaker] + int(rng.integers(0, 8000))
        clocks[speaker] = start + 4000 + 5000 * len(words)
        share = float(rng.random()) if name.startswith("O") and rng.random() < 0.4 else 0.0
        segments.append(
            Segment(
                id=f"{name}-{i:05d}",
                meeting=f"M{speaker // 4}",
                speaker=f"S{speaker:02d}",
                start=start,
                end=clocks[speaker],
                text=" ".join(words),
                movement=classes[i % len(classes)],
                overlap=share > 0,
                overlap_share=share,
                site=("Edinburgh", "Idiap")[speaker // 4 % 2],
                head_annotated=speaker % 4 != 0,
            )
        )
    return segments


def spread(segment, words):
    """Hypothesis words that share the segment's time evenly."""
    edges = np.linspace(segment.start, segment.end, len(words) + 1).astype(int).tolist()
    return [Word(word, edges[i], edges[i + 1]) for i, word in enumerate(words)]


def garble(segment, chance, rng):
    chance *= 0.8 + zlib.crc32(segment.speaker.encode()) % 40 / 100 + 0.2 * segment.movement.startswith("stand")
    chance *= 1 + segment.overlap_share / 2
    heard = []
    for word, luck, other in zip(
        segment.words, rng.random(len(segment.words)) / max(chance, 1e-9), _words(rng, len(segment.words)), strict=True
    ):
        heard += [word] if luck >= 1 else [other] if luck < 0.65 else [] if luck < 0.9 else [word, other]
    return spread(segment, heard)


def make_system(folder, segments, hypotheses, name="decode", **fields):
    fields = {"set": "NE", "frontend": "sdm", **fields}
    test = folder / f"test-{zlib.crc32(fields['set'].encode())}.jsonl.gz"
    if not test.exists():
        write_segments(test, segments)
    write_hypotheses(folder / name, hypotheses)
    return System(test=test, decode=folder / name, **fields)


def make_study(folder, sets=("NE", "OE"), recipes=PAPER, count=1600, speakers=16, classes=CLASSES, **fields):
    rng = np.random.default_rng(0)
    systems, corpus = [], []
    for name in sets:
        segments = make_segments(name, count, speakers, classes)
        corpus += segments
        for (frontend, norm, model, adaptation), chance in recipes.items():
            if name in ("NE", "OE") or frontend == "ihm":
                systems.append(
                    make_system(
                        folder,
                        segments,
                        {segment.id: garble(segment, chance, rng) for segment in segments},
                        f"decode{len(systems)}",
                        set=name,
                        frontend=frontend,
                        norm=norm,
                        model=model,
                        adaptation=adaptation,
                        lm="trigram",
                        oracle="supervised adaptation" * adaptation.endswith("supervised"),
                        microphones=MICROPHONES.get(frontend),
                        intermediate=model == "mono",
                        oov_rate=0.8,
                        perplexity=91.5,
                        settings={"states": 900, "lm_weight": 13, "frontend": {"blocks": ["wiener", frontend]}},
                        seconds={"train": 41.0, "decode": 12.5},
                    )
                )
    write_segments(folder / "supervisions.jsonl.gz", corpus)
    fields = {"corpus": "made-up", "simulated": True, "supervisions": folder / "supervisions.jsonl.gz", **fields}
    return Study(systems=systems, **fields)


def add_audio(study, folder):
    """Give the front-ends a tone for the first minute of every meeting, and the beamformers delay tracks too."""
    times = np.arange(0, 400, 0.25)
    angles = np.pi * (np.arange(8) / 4 + (times[:, None] // 13 * 0.7 % 2))
    systems = []
    for system in study.systems:
        audio = folder / f"enhanced-{system.frontend}"
        if not audio.exists():
            audio.mkdir()
            store_recording(audio, [np.sin(np.arange(960_000, dtype=np.float32) / 9)[None] / 100])
            if system.frontend.startswith("ds"):
                np.savez(audio / f"{DELAYS}.npz", times=times, delays=4.7 * np.cos(angles[:, : system.microphones]))
        systems.append(system.model_copy(update={"enhanced": {f"M{i}": audio for i in range(4)}}))
    return study.model_copy(update={"systems": systems})
