"""What one system got wrong: its alignments and commonest confusions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from farfield.score.counting.alignment import Alignment
from farfield.score.report.document import number
from farfield.score.statistics.scored import ALL, ScoredSet

Confusions = dict[str, list[tuple[str, str, int]]]  # by kind of error: reference, hypothesis, count; commonest first


def _kind(reference: str, hypothesis: str) -> str:
    return "insertions" if not reference else "deletions" if not hypothesis else "substitutions"


def _word_lines(pairs: Counter[tuple[str, str]]) -> Iterator[str]:
    said: Counter[str] = Counter()
    guessed: Counter[str] = Counter()
    for (reference, hypothesis), count in pairs.items():
        said[reference] += count
        guessed[hypothesis] += count
    errors = {word: said[word] + guessed[word] - 2 * pairs[word, word] for word in (said | guessed) if word}
    for word in sorted(errors, key=lambda word: (-errors[word], word)):
        yield f"{word} {pairs[word, word]} {errors[word]} {said[word]} {guessed[word]}"


def _word_pairs(alignments: Iterable[Alignment]) -> Counter[tuple[str, str]]:
    return Counter(pair for alignment in alignments for pair in alignment)


def _confusions(pairs: Counter[tuple[str, str]]) -> Confusions:
    confusions: Confusions = {"substitutions": [], "deletions": [], "insertions": []}
    for (said, guess), count in sorted(pairs.items(), key=lambda item: (-item[1], item[0])):
        if said != guess:
            confusions[_kind(said, guess)].append((said, guess, count))
    return confusions


def confusions_of(scored: ScoredSet, row: int) -> Confusions:
    return _confusions(_word_pairs(scored.alignment(row, i) for i in range(len(scored.segments))))


def write_error_report(scored: ScoredSet, row: int, origin: str, folder: Path) -> Confusions:
    """Write `errors.txt`."""
    alignments = [scored.alignment(row, i) for i in range(len(scored.segments))]
    aligned = []
    for i, (segment, alignment) in enumerate(zip(scored.segments, alignments, strict=True)):
        words = (said if said == guess else f"({said or '*'}->{guess or '*'})" for said, guess in alignment)
        failed = " [failed]" if scored.failed[i, row] else ""
        aligned.append(f"{segment.id}{failed}: {' '.join(words)}")
    pairs = _word_pairs(alignments)
    confusions = _confusions(pairs)

    total = scored.classes[ALL]
    substitutions, deletions, insertions = scored.counts[:, row].sum(axis=0)
    lines = [
        f"{scored.rows[row].label} on {scored.name}, {origin}",
        f"%{scored.metric} {number(total.wer[row].value, '.2f')} "
        f"[ {substitutions + deletions + insertions} / {total.words}, "
        f"{insertions} ins, {deletions} del, {substitutions} sub ] {scored.convention}",
        "\nALIGNMENTS: (reference->hypothesis) marks an error",
        *aligned,
    ]
    for kind, items in confusions.items():
        lines += [f"\n{kind.upper()}", *(f"{count} {said or '*'} -> {guess or '*'}" for said, guess, count in items)]
    lines += ["\nWORDS: word, right, errors, count in reference, count in hypothesis", *_word_lines(pairs)]
    (folder / "errors.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return confusions
