import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farfield.corpus.tables import Problems, read_table, stream_lines
from farfield.errors import InputError
from farfield.files import read_text


@pytest.mark.parametrize(("ending", "message"), [(b"", "a line may have"), (b"\n", "times its size")])
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(tmp_path, ending, message):
    path = tmp_path / "text.gz"
    path.write_bytes(gzip.compress(b"a" * 1_000_000 + ending) * 100)
    with pytest.raises(InputError, match=message):
        list(stream_lines(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["é", "u1 it\u2019s", "½ ± § ¶ © ®", "„Größe“ … \u2013 €5", "päällä\nIRMÃ"])
def test_short_files_are_read_in_every_encoding(tmp_path, text, encoding):
    (tmp_path / "plain").write_text(text, encoding, newline="\r\n")
    (tmp_path / "packed.gz").write_bytes(gzip.compress(text.encode(encoding)))
    assert read_text(tmp_path / "plain") == read_text(tmp_path / "packed.gz") == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff"), min_size=1))
def test_utf8_is_never_misread(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "utf8"
    path.write_bytes(text.encode())
    assert read_text(path) == text


@pytest.mark.parametrize(
    "content",
    ["u1 今天开会".encode("gbk"), "u1 привет".encode("cp1251"), "u1 a".encode("utf-16-le"), "café ".encode() + b"\xe9"],
)
def test_other_encodings_are_refused(tmp_path, content):
    (tmp_path / "text").write_bytes(content)
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_text(tmp_path / "text")


@pytest.mark.parametrize(
    "content",
    [
        "# checked\n;; twice\nu1 yes, it is\n\n#2\n",
        "Utterance ID\tTranscript\nu1\tyes, it is\n#2\t\n",
        'utt_id,text\nu1,"yes, it is"\n,\n#2,\n',
        'Monday\n\nText,Checked by,ID\n"yes,\nit is",ann,u1\n,bob,#2\n',
        "```\nid\ttext\nu1\tyes, it is\nid\ttext\n#2\n```",
        'sep=;\n"id";"words"\n"u1";"yes, it is"\n"#2";""\n',
    ],
)
def test_comments_headers_and_spreadsheets(tmp_path, content):
    (tmp_path / "text").write_text(content)
    table = read_table(tmp_path / "text", "utterance words", problems := Problems())
    assert {key: line.values for key, line in table.items()} == {"u1": ["yes, it is"], "#2": [""]} and not problems


def test_only_tabs_set_off_a_name_with_spaces(tmp_path):
    (tmp_path / "utt2spk").write_text("u1\tAnn Lee\nu2 Ann Lee\nu3 bob\n")
    table = read_table(tmp_path / "utt2spk", "utterance speaker", problems := Problems())
    assert [line.values for line in table.values()] == [["Ann Lee"], None, ["bob"]]
    assert len(problems) == 1 and "utt2spk:2" in problems[0] and "tabs" in problems[0]
