import gzip

import pytest

from farfield.corpus.tables import stream_lines
from farfield.errors import InputError


@pytest.mark.parametrize(("ending", "message"), [(b"", "a line may have"), (b"\n", "times its size")])
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(tmp_path, ending, message):
    path = tmp_path / "text.gz"
    path.write_bytes(gzip.compress(b"a" * 1_000_000 + ending) * 100)
    with pytest.raises(InputError, match=message):
        list(stream_lines(path))
