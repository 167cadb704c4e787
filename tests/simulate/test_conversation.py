import numpy as np
import pytest

from farfield.lang.dictionary import cmu_dictionary
from farfield.lang.estimate import kneser_ney
from farfield.lang.ngram import START, STOP, join_sentences, predictions
from farfield.simulate import conversation
from farfield.simulate.ipa import to_ipa
from farfield.simulate.motion import follow
from farfield.simulate.records import PUNCTUATION, MeetingPlan, Room, Span, Talker, Utterance
from farfield.simulate.sentences import SentenceGenerator
from farfield.simulate.settings import SimulationSettings


def converse(seed, talkers=4, lengths=(0.5, 6), **settings):
    rng = np.random.default_rng(seed)
    speech = [
        [Utterance(tokens=[f"{talker}-{n}"], seconds=rng.uniform(*lengths)) for n in range(90)]
        for talker in range(talkers)
    ]
    chosen = SimulationSettings(**settings)
    utterances = conversation.arrange(speech, chosen, rng)
    seconds = np.array([one.seconds for one in utterances]) * rng.uniform(0.9, 1.1, len(utterances))
    starts = conversation.schedule(utterances, seconds, chosen.overlap, rng)
    return utterances, starts, starts + seconds


@pytest.mark.parametrize(
    ("seed", "talkers", "lengths", "overlap"),
    [(0, 4, (0.5, 6), 0.14), (1, 2, (0.5, 6), 0.14), (2, 5, (8, 16), 0.14), (3, 4, (0.5, 6), 0), (4, 4, (1, 6), 0.3)],
)
def test_overlap_has_its_share_and_leaves_most_speech_alone(seed, talkers, lengths, overlap):
    utterances, starts, ends = converse(seed, talkers, lengths, overlap=overlap)
    assert len({one.tokens[0] for one in utterances}) == len(utterances) == 90 * talkers
    clock = np.arange(0, ends.max(), 0.05)[:, None]
    talking = ((starts <= clock) & (clock < ends)).sum(axis=1)
    assert (talking > 1).sum() / (talking > 0).sum() == pytest.approx(overlap, abs=0.01)
    touching = (starts[:, None] < ends) & (starts < ends[:, None]) & ~np.eye(len(starts), dtype=bool)
    owners = np.array([one.talker for one in utterances])
    assert not (touching & (owners[:, None] == owners)).any()
    classes = np.array([2 * one.standing + one.moving for one in utterances])
    clean = np.bincount(classes, (ends - starts) * ~touching.any(axis=1)) / np.bincount(classes, ends - starts)
    assert clean.min() > 0.95 - 3.6 * overlap
    for talker in range(talkers):
        time = np.bincount(classes, (ends - starts) * (owners == talker))
        assert time / time.sum() == pytest.approx([0.35, 0.25, 0.2, 0.2], abs=0.03)


ROOM = Room(size=(7, 5, 2.8), rt60=0.5, array_centre=(2.5, 2.5, 0.78), fan=(2, 2, 2.4))
TALKER = Talker(name="one", agent="A", headset=0)
PLAN = MeetingPlan.model_construct(
    room=ROOM, talkers=[TALKER] * 4, seated_distance=(0.7, 1.5), standing_distance=(2, 3.5)
)


@pytest.mark.parametrize("index", range(4))
def test_talkers_do_what_their_class_says(index):
    rng = np.random.default_rng(index)
    utterances, starts, ends = converse(5)
    own = [timed for timed in zip(utterances, starts, ends, strict=True) if timed[0].talker == index]
    movement, head = conversation.annotate(own, ends.max() + 1, rng)
    times = np.arange(0, ends.max(), 0.032)
    talker = TALKER.model_copy(update={"movement": movement, "head": head})
    track = follow(PLAN, index, talker, [(start - 0.1, end + 0.1) for _, start, end in own], times, rng)
    assert np.linalg.norm(np.diff(track.mouth, axis=0), axis=1).max() / 0.032 < 3
    assert ((track.mouth > 0.2) & (track.mouth < np.array(ROOM.size) - 0.2)).all()
    for utterance, start, end in own:
        during = track[(times >= start) & (times <= end)]
        distances = np.linalg.norm(during.mouth - ROOM.array_centre, axis=1)
        low, high = PLAN.standing_distance if utterance.standing else PLAN.seated_distance
        assert low <= distances.min() and distances.max() <= high
        assert (during.mouth[:, 2].min() > 1.35) == utterance.standing
        assert (np.ptp(during.mouth, axis=0).max() > 1e-4) == utterance.moving


def test_real_annotations_may_stand_up_without_a_move_or_move_without_standing():
    labels = ["off_camera", "sit", "stand_screen", "take_notes", "move", "sit", "other"]
    talker = TALKER.model_copy(update={"movement": [Span(x, 10 * n, 10 * n + 10) for n, x in enumerate(labels)]})
    track = follow(PLAN, 1, talker, [], 10 * np.arange(7) + 9.0, np.random.default_rng(0))
    assert list(track.mouth[:, 2] > 1.35) == [False, False, True, False, True, False, False]
    assert track.elevation[3] < track.elevation[1] - 0.5


def test_sentences_are_varied_pronounceable_and_never_repeated():
    generator = SentenceGenerator(0)
    assert len(generator.vocabulary) > 1500 and generator.vocabulary <= cmu_dictionary().keys()
    said = [tuple(token for token in generator.draw() if token not in PUNCTUATION) for _ in range(2400)]
    long = [words for words in said if len(words) > 3]
    assert len(set(long)) == len(long) < len(said)
    unknown = ({0, 1, 2} - {START, STOP}).pop()
    ids = {word: 3 + n for n, word in enumerate(sorted({word for words in said[:1200] for word in words}))}
    train, test = (
        join_sentences([ids.get(word, unknown) for word in words] for words in half)
        for half in (said[:1200], said[1200:])
    )
    grams = predictions(test, 3)
    known = grams[grams[:, -1] != unknown]
    assert len(known) > 0.96 * len(grams)
    assert 70 < np.exp(-np.log(kneser_ney(train, len(ids) + 3, 3).score(known)).mean()) < 130


@pytest.mark.parametrize(
    "entry",
    ["the ðə", "hmm həm", "button bˈʌtən", "control kəntɹˈəʊl", "market mˈɑːkət", "decision dɪsˈɪʒən", "chair tʃˈeə"],  # noqa: RUF001
)
def test_ipa(entry):
    word, expected = entry.split()
    assert to_ipa(word, cmu_dictionary()[word][0]) == expected
