"""A language of whistles, whose words and times are known, and a recogniser for it."""

import numpy as np

from farfield.decode.hypotheses import Word
from farfield.decode.windows import LONGEST
from farfield.recognisers.recogniser import Recogniser

SECOND = 16_000
PITCHES = {"do": 600, "re": 1100, "mi": 1700, "fa": 2400}


def whistle(count, seed=0, rate=SECOND, lead=1.0):
    """Faint noise with words 50 ms apart, none twice running, and those words with their times in seconds."""
    rng, pieces, words, at = np.random.default_rng(seed), [np.zeros(round(lead * rate))], [], lead
    for text in np.take(list(PITCHES), rng.integers(1, 4, count).cumsum(), mode="wrap").tolist():
        seconds = rng.integers(20, 45) / 100
        time = np.arange(round(seconds * rate)) / rate
        pieces += [
            0.3 * np.sin(2 * np.pi * PITCHES[text] * time) * np.sin(np.pi * time / seconds) ** 0.3,
            np.zeros(rate // 20),
        ]
        words.append((text, at, at + seconds))
        at += seconds + 0.05
    samples = np.concatenate([*pieces, pieces[0]])
    return samples + 3e-4 * rng.normal(size=len(samples)), words


class Listener(Recogniser):
    """Names each whistle by its pitch. Like a real recogniser, it mishears one that its segment cuts."""

    def load(self, folder, device):
        return self.recognise

    def recognise(self, utterances):
        heard = {}
        for segment, streams in utterances:
            assert segment.end - segment.start <= LONGEST
            samples, heard[segment.id] = streams[0], []
            level = np.abs(samples[: len(samples) // 160 * 160]).reshape(-1, 160).max(1)
            for start, end in 160 * np.flatnonzero(np.diff(level > 0.03, prepend=0, append=0)).reshape(-1, 2):
                pitch = np.abs(np.fft.rfft(samples[start:end], SECOND)).argmax()
                text = min(PITCHES, key=lambda name: abs(PITCHES[name] - pitch))
                whole = start > 0 and end < 160 * len(level)
                heard[segment.id].append(
                    Word(text if whole else "half", *(segment.start + int(t) for t in (start, end)))
                )
        return heard
