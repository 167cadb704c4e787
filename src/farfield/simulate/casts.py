"""Which recorded talkers attend which meeting, and with which of their utterances."""

import logging
from collections import Counter, deque
from pathlib import Path

from farfield.errors import InputError
from farfield.simulate.recorded import read_speech
from farfield.simulate.records import Part, Utterance
from farfield.simulate.settings import SimulationSettings

log = logging.getLogger(__name__)

Cast = dict[str, list[Utterance]]  # by speaker


def _test_casts(settings: SimulationSettings, speakers: Cast) -> list[tuple[Part, Cast]]:
    """Each test meeting's talkers. Those who have attended least go first, and say their next utterances."""
    unsaid, rng = {name: deque(own) for name, own in speakers.items()}, settings.rng("test casts")
    attended: Counter[str] = Counter()
    casts: list[tuple[Part, Cast]] = []
    while len(casts) < settings.meetings and len(free := [name for name in unsaid if unsaid[name]]) > 1:
        names = sorted(free, key=lambda name: (attended[name], rng.random()))[: settings.talkers_per_meeting]
        cast: Cast = {name: [] for name in names}
        for name, own in cast.items():
            left = 60 * settings.speech_minutes / settings.meetings / len(cast)
            while unsaid[name] and (not own or left > unsaid[name][0].seconds / 2):
                own.append(unsaid[name].popleft())
                left -= own[-1].seconds
        attended.update(names)
        casts.append(("test", cast))
    return casts


def recorded_casts(settings: SimulationSettings, folder: Path) -> list[tuple[Part, Cast]]:
    speakers, held_out = read_speech(folder)
    if len(speakers) < (least := 6 if settings.official else 2):
        reason = "meetings for training, dev and test need" if settings.official else "a meeting needs"
        raise InputError(f"{folder}: has {len(speakers)} speaker(s) with words; {reason} {least}")
    names = [list(speakers)[index] for index in settings.rng("casts").permutation(len(speakers))]
    if settings.test_only:
        apart = [name for name in names if name in held_out]
        return _test_casts(settings, {name: speakers[name] for name in (apart if len(apart) > 1 else names)})
    parts: dict[Part, list[str]] = {"train": names}
    if settings.official:
        apart = [name for name in names if name in held_out]
        if not 4 <= len(apart) <= len(names) - 2:
            apart = names[: 2 * max(2, min(settings.talkers_per_meeting, len(names) // 6))]
            log.info("%s: dev and test talkers are drawn at random: %s", folder, " ".join(apart))
        parts = {"train": [name for name in names if name not in apart], "dev": apart[::2], "test": apart[1::2]}
    casts = []
    for part, members in parts.items():
        meetings = min(-(-len(members) // settings.talkers_per_meeting), len(members) // 2)
        casts += [(part, {name: speakers[name] for name in members[first::meetings]}) for first in range(meetings)]
    return casts
