"""Meetings simulated through measured responses, against plain convolution and the responses' known directions."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from scipy import signal

from farfield.audio.geometry import load_array
from farfield.errors import InputError
from farfield.simulate.corpus import simulate_corpus
from farfield.simulate.measured_mixer import MeasuredMixer
from farfield.simulate.mixer import ARRAY_GAIN
from farfield.simulate.records import Timeline
from farfield.simulate.responses import MeasuredRooms, measured_array, read_response
from farfield.simulate.settings import SimulationSettings

RATE = 16_000
CIRCLE = np.array(load_array("ami").positions)
LINE = np.outer(np.arange(16) * 0.04, [1, 0, 0])


def write_response(path, microphones, degrees, rate=RATE, rt60=0.3):
    """A plane wave after 30 ms, and then decaying noise."""
    times = np.arange(rate // 2) / rate
    arrival = 0.03 - microphones[:, :2] @ [np.cos(np.radians(degrees)), np.sin(np.radians(degrees))] / 343
    noise = np.random.default_rng(degrees).standard_normal((len(microphones), len(times)))
    tail = 0.02 * noise * 10 ** (-3 * (times - 0.03) / rt60) * (times > 0.033)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, (0.5 * np.sinc((times - arrival[:, None]) * RATE) + tail).T, rate)


def write_room(folder, microphones, directions=(20, 60, 100, 150), **options):
    for degrees in directions:
        write_response(folder / f"position {degrees}.WAV", microphones, degrees, **options)
    return folder


def seats_of(folder, talkers=4, meeting=0):
    return MeasuredRooms(folder).seats(meeting, talkers, np.random.default_rng(meeting))


def azimuth(response):
    """By steering the first sound over AMI's circle."""
    angles, hertz = np.radians(np.arange(360)), np.fft.rfftfreq(96, 1 / RATE)
    leads = CIRCLE[:, :2] @ [np.cos(angles), np.sin(angles)] / 343
    steered = np.einsum("mf,maf->af", np.fft.rfft(response[:, :96]), np.exp(-2j * np.pi * leads[..., None] * hertz))
    return np.square(np.abs(steered)).sum(axis=1).argmax()


def test_turned_seats_lie_where_their_turn_says_and_apart(real_data):
    responses, rooms = MeasuredRooms(real_data / "room_responses"), []
    assert responses.array.geometry == load_array("ami")
    for meeting in range(6):
        seats = responses.seats(meeting, 5, np.random.default_rng(meeting))
        expected = [(45 * seat.channels.index(0) + (45 if "AnglA" in seat.path.name else 135)) % 360 for seat in seats]
        assert len(set(expected)) == 5
        for seat, degrees in zip(seats, expected, strict=True):
            assert abs((azimuth(read_response(seat)) - degrees + 180) % 360 - 180) < 10
        rooms += {seat.path.name.split("_")[1] for seat in seats}
    assert len(rooms) == len(set(rooms)) == 6


def test_the_array_hears_the_convolution_in_noise_of_the_given_level(tmp_path):
    seats, rng = seats_of(write_room(tmp_path, CIRCLE), 2), np.random.default_rng(0)
    speechlike = np.vstack(
        [signal.butter(1, [100, 500], "bandpass", fs=RATE, output="sos"), signal.butter(1, 2000, fs=RATE, output="sos")]
    )
    dry = signal.sosfilt(speechlike, rng.standard_normal((2, 5 * RATE))).astype(np.float32)
    mixer = MeasuredMixer(seats, 15, np.mean(dry**2, axis=1, keepdims=True), rng)
    blocks = np.pad(dry, [(0, 0), (0, -dry.shape[1] % mixer.block)]).reshape(2, -1, mixer.block).swapaxes(0, 1)
    heard = np.hstack([mixer.mix(block) for block in blocks])[:, : dry.shape[1]]
    images = [signal.fftconvolve(one[None], read_response(seat)) for one, seat in zip(dry, seats, strict=True)]
    speech = ARRAY_GAIN * sum(image[:, : dry.shape[1]] for image in images)
    snr = 10 * np.log10(np.mean(speech**2, axis=1) / np.mean((heard[:8] - speech) ** 2, axis=1))
    assert snr[0] == pytest.approx(15, abs=1) and snr == pytest.approx(15, abs=2.5)
    for talker in range(2):
        assert np.corrcoef(heard[8 + talker, mixer.LATENCY :], dry[talker, : -mixer.LATENCY])[0, 1] > 0.95
        direct = signal.fftconvolve(dry[talker], read_response(seats[talker])[0, :96])[: dry.shape[1]]
        assert np.corrcoef(heard[10 + talker], direct)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("microphones", "rate", "size", "is_amis", "turned"),
    [
        (CIRCLE, 48_000, 8, True, True),
        (CIRCLE / 2, RATE, 8, False, True),
        (CIRCLE[::2], 44_100, 4, False, True),
        (CIRCLE[:4], RATE, 4, False, False),
        (LINE, RATE, 8, False, False),
        (LINE[:4], RATE, 4, False, False),
        (LINE[::8], RATE, 2, False, False),
    ],
)
def test_other_arrays_are_used_and_only_circles_are_turned(tmp_path, microphones, rate, size, is_amis, turned):
    responses = MeasuredRooms(write_room(tmp_path, microphones, rate=rate))
    assert (responses.array.size, responses.array.geometry is not None) == (size, is_amis)
    assert any(list(seat.channels) != sorted(seat.channels) for seat in seats_of(tmp_path)) == turned


def test_a_geometry_beside_the_responses_follows_the_chosen_channels(tmp_path):
    (write_room(tmp_path, LINE) / "array.yaml").write_text(json.dumps({"positions": LINE.tolist()}))
    np.testing.assert_allclose(MeasuredRooms(tmp_path).array.geometry.positions, LINE[::2])


def test_a_meeting_keeps_to_one_folder_of_responses(tmp_path):
    for name, rt60 in (("hall", 0.9), ("office", 0.2)):
        write_room(tmp_path / name, CIRCLE, [20], rt60=rt60)
    assert [{seat.path.parent.name for seat in seats_of(tmp_path, 4, n)} for n in (0, 1)] == [{"hall"}, {"office"}]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: [one.unlink() for one in path.parent.iterdir()], "has no responses"),
        (lambda path: path.with_name("position 20.WAV").unlink(), r"give 3 seat\(s\), and a meeting has 4"),
        (lambda path: write_response(path, LINE[:1], 0), "has one channel"),
        (lambda path: write_response(path, LINE[:3], 0), "has 3 channels and position 100.WAV has 4"),
        (lambda path: write_response(path, LINE[:4], 0, rate=8000), "would muffle speech"),
        (lambda path: write_response(path, LINE[:4], 0, rt60=1.2), "not of one room"),
        (lambda path: soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, (RATE, 4)), RATE), "die away"),
        (lambda path: soundfile.write(path, np.eye(3000, 4) * [1, 1, 0, 1], RATE), "channel 3 is silent"),
        (lambda path: path.with_name("array.yaml").write_text("positions: [[0, 0, 0]]"), "has 1 positions"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, spoil, message):
    spoil(write_room(tmp_path, LINE[:4]) / "spoilt.wav")
    with pytest.raises(InputError, match=message):
        seats_of(tmp_path)


def test_a_corpus_of_held_out_talkers_says_what_it_was_heard_through(real_data, tmp_path):
    responses = write_room(tmp_path / "responses", LINE[:4])
    (corpus := tmp_path / "corpus").mkdir()
    for speaker in sorted(real_data.glob("librispeech/*/*"))[::4]:
        shutil.copytree(min(speaker.iterdir()), tmp_path / "speech" / speaker.parent.name / speaker.name / "1")
    settings = SimulationSettings(test_only=True, meetings=2, speech_minutes=0.5)
    simulate_corpus(settings, tmp_path / "speech", None, corpus, responses)
    about = json.loads((corpus / "annotations/simulation.json").read_text())
    assert (about["rooms"], len(about["official"]["test"]), about["official"]["train"]) == ("measured", 2, [])
    assert measured_array(None, corpus) == measured_array(responses, None)
    assert len(list(corpus.glob("*/audio/*.Array1-*"))) == 2 * 4
    timelines = [Timeline.read(path) for path in corpus.glob("*/timeline.json")]
    held_out = {path.name for path in tmp_path.glob("speech/dev-*/*")}
    assert {talker.name for timeline in timelines for talker in timeline.talkers} == held_out
    said = [tuple(token.label for token in turn.tokens) for timeline in timelines for turn in timeline.turns]
    assert len(said) == len(set(said))
