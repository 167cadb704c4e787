"""A real meeting's annotations as something for synthetic voices to say."""

from collections.abc import Iterator

from farfield.corpus.annotations import AnnotatedMeeting, AnnotatedTurn, Event, read_tracks
from farfield.corpus.archive import Archive
from farfield.corpus.faults import Faults
from farfield.errors import InputError
from farfield.lang.lexicon import pronounce
from farfield.simulate.ipa import to_ipa
from farfield.simulate.records import PUNCTUATION, Span, Talker, Utterance

_PAUSE_SECONDS = 0.25
_LONGEST_SECONDS = 10.0


def _phrases(turn: AnnotatedTurn) -> Iterator[tuple[float, float, list[str]]]:
    """Start, end and tokens of the stretches that are spoken in one breath."""
    tokens: list[str] = []
    span: tuple[float, float] | None = None
    for token in turn.tokens:
        if token.span and span:
            paused = token.span[0] - span[1] > _PAUSE_SECONDS
            if paused or tokens[-1] in PUNCTUATION - {","} or token.span[1] - span[0] > _LONGEST_SECONDS:
                yield *span, tokens
                tokens, span = [], None
        if token.span:
            span = (span[0], max(span[1], token.span[1])) if span else token.span
        tokens += token.words
        if tokens and token.punctuation in PUNCTUATION:
            tokens.append(token.punctuation)
    yield *(span or (turn.start, turn.end)), tokens


def _spans(events: list[Event]) -> list[Span] | None:
    return [Span(event.type, event.start, event.end) for event in events] or None


def read_meeting(archive: Archive, meeting: AnnotatedMeeting) -> tuple[list[Talker], list[Utterance], int]:
    """The talkers, as yet without voices; their phrases in order of time; and how many words cannot be sounded out."""
    tracks = read_tracks(archive, meeting, Faults())
    lexicon = pronounce(word for track in tracks for token in track.tokens for word in token.words)
    sounds = {word: to_ipa(word, variants[0]) for word, variants in lexicon.items()} | {p: p for p in PUNCTUATION}
    talkers, utterances, unsaid = [], [], 0
    for index, track in enumerate(tracks):
        who = track.speaker
        movement, head = _spans(track.movement), _spans(track.head)
        talkers.append(Talker(name=who.name, agent=who.agent, headset=who.headset, movement=movement, head=head))
        phrases = [(number, *phrase) for number, turn in enumerate(track.turns) for phrase in _phrases(turn)]
        for number, start, end, written in phrases:
            tokens = [token for token in written if token in sounds]
            unsaid += len(written) - len(tokens)
            while tokens and tokens[0] in PUNCTUATION:
                del tokens[0]
            if tokens:
                ipa, seconds = tuple(sounds[token] for token in tokens), round(end - start, 3)
                utterances.append(
                    Utterance(talker=index, tokens=tokens, ipa=ipa, start=start, seconds=seconds, segment=number)
                )
    if not utterances:
        raise InputError(f"{archive.path}: meeting {meeting.id} has no words to replay")
    return talkers, sorted(utterances, key=lambda utterance: utterance.start), unsaid
