"""From a meeting's annotations to the pieces that are recognised, each with its movement class and overlap."""

from collections import defaultdict
from collections.abc import Iterator

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.corpus.annotations import LONG_SECONDS, AnnotatedSpeaker, AnnotatedTurn, Event
from farfield.corpus.faults import Faults
from farfield.corpus.manifests import UNLABELLED, Segment, segment_id
from farfield.corpus.spans import Spans

SOFT_CUT_SECONDS = 8
_SENTENCE_ENDS = frozenset(".?!")
_STANDING = frozenset({"stand_whiteboard", "stand_screen", "move"})
_SITTING = frozenset({"sit", "take_notes"})
_MOVING_THE_HEAD = frozenset({"take_notes", "move"})


def movement_class(movement: set[str], head: set[str], strict: bool) -> str:
    """The class of a transcriber's segment, from the types of movement and head annotation that it touches."""
    seen = head - {"off_camera"}
    if not movement & (_STANDING | _SITTING) or (strict and not seen):
        return UNLABELLED
    moving = bool(seen - {"no_comm_head"}) or (not strict and (len(movement) > 1 or bool(movement & _MOVING_THE_HEAD)))
    return f"{'stand' if movement & _STANDING else 'sit'}_H{'+' if moving else '-'}"


def cut(turn: AnnotatedTurn) -> Iterator[tuple[float, float, list[str]]]:
    """Start, end and words of each piece. Words without usable times stay with their neighbours."""
    pieces: list[tuple[float, float, list[str]]] = []
    words: list[str] = []
    span = None
    for token in turn.tokens:
        words += token.words
        if token.span:
            span = (min(span[0], token.span[0]), max(span[1], token.span[1])) if span else token.span
        elif (
            span and token.punctuation and (token.punctuation in _SENTENCE_ENDS or span[1] - span[0] > SOFT_CUT_SECONDS)
        ):
            pieces.append((*span, words))
            words, span = [], None
    if span or not pieces:
        pieces.append((*(span or (turn.start, turn.end)), words))
    else:
        pieces[-1][2].extend(words)
    # Where the first or last word has no times, only the transcriber's bound is sure to take it in.
    spoken = [token for token in turn.tokens if token.words]
    for index, (start, end, words) in enumerate(pieces):
        if index == 0 and not spoken[0].span:
            start = min(start, turn.start)
        if index == len(pieces) - 1 and not spoken[-1].span:
            end = max(end, turn.end)
        yield start, end, words


def _by_type(events: list[Event]) -> dict[str, Spans]:
    intervals = defaultdict(list)
    for event in events:
        intervals[event.type].append((to_samples(event.start), to_samples(event.end)))
    return {kind: Spans(found) for kind, found in intervals.items()}


def _touched(events: dict[str, Spans], turn: AnnotatedTurn) -> set[str]:
    start, end = to_samples(turn.start), to_samples(turn.end)
    return {kind for kind, spans in events.items() if spans.shared(start, end)}


def meeting_pieces(
    meeting: str, site: str, tracks: list[AnnotatedSpeaker], strict: bool, faults: Faults
) -> list[Segment]:
    """Every speaker's pieces, in order of time."""
    speech = []
    for track in tracks:
        spans = [token.span for token in track.tokens if token.span]
        spans += [(turn.start, turn.end) for turn in track.turns if not any(token.span for token in turn.tokens)]
        speech.append([(to_samples(start), to_samples(end)) for start, end in spans])
    pieces: dict[str, Segment] = {}
    for track, own in zip(tracks, speech, strict=True):
        others = Spans(span for spans in speech if spans is not own for span in spans)
        movement, head = _by_type(track.movement), _by_type(track.head)
        for turn in track.turns:
            label = movement_class(_touched(movement, turn), _touched(head, turn), strict)
            for first, last, words in cut(turn):
                start, end = to_samples(first), to_samples(last)
                name = segment_id(track.speaker.name, meeting, first, last)
                if end <= start or name in pieces:
                    faults.drop("has no time of its own", name, len(words))
                    continue
                faults.count(f"piece over {LONG_SECONDS} s", meeting, end - start > LONG_SECONDS * SAMPLE_RATE)
                overlapped = others.shared(start, end)
                pieces[name] = Segment(
                    id=name,
                    meeting=meeting,
                    speaker=track.speaker.name,
                    start=start,
                    end=end,
                    text=" ".join(words),
                    headset=track.speaker.headset,
                    movement=label,
                    overlap=overlapped > 0,
                    overlap_share=round(overlapped / (end - start), 4),
                    site=site,
                    head_annotated=bool(track.head),
                )
    return sorted(pieces.values(), key=lambda piece: (piece.start, piece.id))
