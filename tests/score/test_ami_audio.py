"""Only AMI's own audio is taken for AMI."""

import shutil

from small_ami import write_corpus

from farfield.corpus.prepare import PrepareSettings, prepare_corpus
from farfield.score.ami_audio import doubt_about_ami


def doubt(corpus, annotations, out):
    out.mkdir()
    prepare_corpus(corpus, annotations, PrepareSettings(array_channels=(0,), headsets=False), out)
    return doubt_about_ami(out, annotations)


def test_amis_layout_and_names_are_not_enough(tmp_path):
    write_corpus(corpus := tmp_path / "corpus")
    assert "do not list AMI's meetings" in doubt(corpus, corpus / "annotations", tmp_path / "data")


def test_real_clips_pass_under_their_own_names_alone(real_data, tmp_path):
    clips, annotations = sorted(real_data.glob("ami_clips/*.flac")), real_data / "ami_public_manual_1.6.2.zip"
    paths = [tmp_path / f"corpus/{clip.stem}/audio/{clip.stem}.Array1-01.flac" for clip in clips]
    for clip, path in zip(clips, paths, strict=True):
        path.parent.mkdir(parents=True)
        shutil.copyfile(clip, path)
    assert doubt(tmp_path / "corpus", annotations, data := tmp_path / "data") is None

    for clip, path in zip(clips[1:] + clips[:1], paths, strict=True):
        shutil.copyfile(clip, path)
    assert "follows AMI's annotations in only" in doubt_about_ami(data, annotations)
    (paths[0].parents[1] / "timeline.json").touch()
    assert "simulator" in doubt_about_ami(data, annotations)
