"""Times for words after a convention has rewritten them."""

from collections.abc import Callable, Iterator, Sequence

from farfield.score.counting.alignment import align

Timed = tuple[str, float, float]  # a word, its start and its end


def counted_with_times(phrase: Sequence[Timed], counted: Callable[[str], Sequence[str]]) -> Iterator[Timed]:
    """The words of `phrase` as `counted` takes them together, which may join some: `twenty five` becomes `25`.

    The pieces of a split word share its span. A word that several became has the span of one of them.
    """
    pieces = []
    for text, start, end in phrase:
        parts = counted(text)
        step = (end - start) / max(len(parts), 1)
        pieces += [(part, start + step * i, start + step * (i + 1)) for i, part in enumerate(parts)]
    spans = iter(piece[1:] for piece in pieces)
    span = phrase[0][1:] if phrase else (0, 0)
    for piece, word in align([piece[0] for piece in pieces], counted(" ".join(word[0] for word in phrase))):
        if piece:
            span = next(spans)
        if word:
            yield word, span[0], span[1]
