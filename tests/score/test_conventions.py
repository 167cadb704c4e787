import pytest
from hypothesis import given
from hypothesis import strategies as st

from farfield.score.counting.alignment import align, count_errors
from farfield.score.counting.conventions import DESCRIPTIONS, normalise

SAID = "Um OK mm-hm the Colour's gonna [noise] cause twenty five on-off <unk> centres"


@pytest.mark.parametrize(
    ("convention", "expected"),
    [
        ("verbatim", SAID.lower()),
        ("kaldi", "okay uh-huh the colour's going to cause twenty five on off centers"),
        ("whisper", "ok hm the color is going to cause 25 on off centers"),
    ],
)
def test_conventions(convention, expected):
    assert normalise(SAID, convention) == tuple(expected.split())


def test_kaldi_drops_its_fifteen_hesitations_and_keeps_yes_apart_from_no():
    assert normalise("ACH AH EEE EH ER EW HA HEE HM HMM HUH MM OOF UH UM", "kaldi") == ()
    assert normalise("mm-hmm uh-huh huh-uh", "kaldi") == ("uh-huh", "uh-huh", "uh-uh")


def test_accents_count_alike_however_they_are_encoded():
    assert normalise("CAFE\u0301", "verbatim") == normalise("caf\u00e9", "verbatim")


NUMBERS = "one point oh double hundred and a half minus dollars per cent 1.5 $ 10th million"


@given(st.text() | st.lists(st.sampled_from(NUMBERS.split())).map(" ".join), st.sampled_from(list(DESCRIPTIONS)))
def test_any_text_gives_plain_words(text, convention):
    assert all(word.split() == [word] for word in normalise(text, convention))


def edit_distance(reference, hypothesis):
    row = list(range(len(hypothesis) + 1))
    for said in reference:
        above, row = row, [row[0] + 1]
        for j, heard in enumerate(hypothesis):
            row.append(min(above[j] + (said != heard), above[j + 1] + 1, row[j] + 1))
    return row[-1]


@given(st.lists(st.sampled_from("abc*")), st.lists(st.sampled_from("abc*")))
def test_counts_and_alignment_are_the_cheapest(reference, hypothesis):
    counts, pairs = count_errors(reference, hypothesis), align(reference, hypothesis)
    assert sum(counts) == sum(said != heard for said, heard in pairs) == edit_distance(reference, hypothesis)
    assert counts.deletions - counts.insertions == len(reference) - len(hypothesis)
    assert [said for said, _ in pairs if said] == reference
    assert [heard for _, heard in pairs if heard] == hypothesis
