"""A loopback stand-in for AMI's server, and AMI's file faults for a corpus that has none."""

import io
import re
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import numpy as np
import soundfile

NITE = "http://nite.sourceforge.net/"
ZIP_ADDRESS = "/ami/AMICorpusAnnotations/ami_public_manual_1.6.2.zip"


def zip_annotations(corpus_dir):
    """The corpus's annotations as AMI packs them, with `simulation.json` so that a copy still says what it is."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        root = corpus_dir / "annotations"
        for path in sorted(root.rglob("*.xml")):
            archive.write(path, path.relative_to(root))
        for path in [*corpus_dir.glob("simulation.json"), *root.glob("simulation.json")][:1]:
            archive.write(path, path.name)
    return packed.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        mirror, name = self.server, self.path.rpartition("/")[2]
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        earlier = sum(seen == name for seen, _ in mirror.requests)
        mirror.requests.append((name, int(asked[1]) if asked else 0))
        if mirror.scripted.get(name):
            status, body = mirror.scripted[name].pop(0)
            return self.answer(status, body)
        if self.path == ZIP_ADDRESS:
            body = mirror.zip
        elif self.path in mirror.audio:
            body = mirror.audio[self.path].read_bytes()
        else:
            return self.answer(404, b"not found")
        drop = earlier < mirror.drops
        if not (asked and mirror.ranges):
            return self.answer(200, body, drop=drop)
        start = int(asked[1])
        if start >= len(body):
            return self.answer(416, b"", f"bytes */{len(body)}")
        return self.answer(206, body[start:], f"bytes {start}-{len(body) - 1}/{len(body)}", drop)

    def answer(self, status, body, extent=None, drop=False):
        self.send_response(status)
        if self.server.lengths:
            self.send_header("Content-Length", str(len(body)))
        if extent:
            self.send_header("Content-Range", extent)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if drop else body)


@contextmanager
def ami_mirror(corpus_dir, drops=1, ranges=True, lengths=True):
    """Serve a corpus at AMI's addresses, answering 404 for what it lacks.

    The first `drops` answers for each file break off halfway. The server that is yielded has `url` (the base URL),
    `requests` (file name and first byte of each) and `scripted` (file name -> (status, body) answers to give first).
    """
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.url = f"http://127.0.0.1:{server.server_port}/ami"
    server.drops, server.ranges, server.lengths = drops, ranges, lengths
    server.requests, server.scripted, server.zip = [], {}, zip_annotations(corpus_dir)
    server.audio = {
        f"/ami/AMICorpusMirror/amicorpus/{path.relative_to(corpus_dir).as_posix()}": path
        for path in corpus_dir.glob("*/audio/*.wav")
    }
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


def _edit_audio(paths, change):
    for path in paths:
        samples, rate = soundfile.read(path, dtype="int16")
        soundfile.write(path, change(samples, rate), rate, subtype="PCM_16")


def _edit_xml(path, change):
    ElementTree.register_namespace("nite", NITE)
    tree = ElementTree.parse(path)
    change(tree.getroot())
    tree.write(path, encoding="ISO-8859-1", xml_declaration=True)


def _swap(element, one, other):
    element.attrib[one], element.attrib[other] = element.get(other), element.get(one)


def add_ami_faults(corpus_dir, without_array):
    """Damage a corpus in place as AMI is damaged. Returns the meeting that got each fault.

    The meeting `without_array` loses its array files. The other faults go round the other meetings, and cost them only
    their last segments and those in one dropout.
    """
    annotations = corpus_dir / "annotations"
    meetings = sorted(path.parent.name for path in corpus_dir.glob("*/audio"))
    meetings.remove(without_array)
    faults = ("stops early", "unequal length", "digital zeros", "low level", "stereo", "annotations")
    where = {fault: meetings[index % len(meetings)] for index, fault in enumerate(faults)}

    def audio(meeting, pattern="Array1-*"):
        return sorted(corpus_dir.glob(f"{meeting}/audio/{meeting}.{pattern}.wav"))

    def segments(meeting):
        found = (ElementTree.parse(path).iter("segment") for path in annotations.glob(f"segments/{meeting}.*"))
        ends = ("transcriber_start", "transcriber_end")
        return sorted(tuple(float(one.get(end)) for end in ends) for file in found for one in file)

    for path in audio(without_array):
        path.unlink()

    last = segments(where["stops early"])[-1][0]
    every_channel = audio(where["stops early"]) + audio(where["stops early"], "Headset-*")
    _edit_audio(every_channel, lambda samples, rate: samples[: round(last * rate)])
    _edit_audio(audio(where["unequal length"])[-1:], lambda samples, rate: samples[: -round(0.085 * rate)])

    def lose_first_segment(samples, rate):
        start, end = segments(where["digital zeros"])[0]
        samples[round(start * rate) : round(end * rate)] = 0
        return samples

    _edit_audio(audio(where["digital zeros"]), lose_first_segment)
    _edit_audio(
        audio(where["low level"]), lambda samples, _: np.rint(samples / samples.std() * 8).clip(-300, 300) / 2**15
    )
    _edit_audio(audio(where["stereo"]), lambda samples, _: np.stack([samples, samples], axis=1))

    def spoil_word_times(root):
        words = [word for word in root.iter("w") if not word.get("punc")]
        del words[1].attrib["starttime"], words[1].attrib["endtime"]
        _swap(words[2], "starttime", "endtime")
        words[3].set("endtime", words[3].get("starttime"))

    meeting = where["annotations"]
    words = max(sorted(annotations.glob(f"words/{meeting}.*")), key=lambda path: path.stat().st_size)
    _edit_xml(words, spoil_word_times)
    _edit_xml(
        annotations / "segments" / words.name.replace(".words.", ".segments."),
        lambda root: _swap(root.find("segment"), "transcriber_start", "transcriber_end"),
    )
    unused = [path for agent in "ABCDE" if not (path := annotations / f"words/{meeting}.{agent}.words.xml").exists()]
    unused[0].write_text(f'<?xml version="1.0" encoding="ISO-8859-1"?>\n<nite:root xmlns:nite="{NITE}"/>\n')
    return {"no array": without_array, **where}
