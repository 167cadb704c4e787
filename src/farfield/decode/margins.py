"""What is decoded of a diariser's turns."""

from collections import defaultdict
from collections.abc import Iterable

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment
from farfield.corpus.spans import Spans
from farfield.frontend.rttm import named_segments

MARGIN = SAMPLE_RATE // 4


def with_margins(turns: Iterable[Segment], num_samples: int) -> list[Segment]:
    """One recording's turns with room for soft first and last sounds. Those of a speaker that then meet are joined."""
    spans = defaultdict(list)
    for turn in turns:
        spans[turn.meeting, turn.speaker].append((max(turn.start - MARGIN, 0), min(turn.end + MARGIN, num_samples)))
    unions = {names: Spans(own) for names, own in spans.items()}
    return named_segments(
        (meeting, start, end, speaker)
        for (meeting, speaker), union in unions.items()
        for start, end in zip(union.starts, union.ends, strict=True)
    )
