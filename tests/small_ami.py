"""Tiny corpora in AMI's layout and XML, with noise for audio."""

from xml.sax.saxutils import escape

import numpy as np
import soundfile


def write_xml(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    head = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<nite:root xmlns:nite="http://nite.sourceforge.net/">'
    path.write_text("\n".join([head, *lines, "</nite:root>\n"]), encoding="latin-1")


def say(start, text, word_seconds=0.5):
    """A segment as (start, end, tokens), whose words follow one another. A token is (text, start, end)."""
    tokens, time = [], start
    for word in text.split():
        end = time if word in ".,?!" or word.startswith("<") else time + word_seconds
        tokens.append((word, time, end))
        time = end
    return start, max(time, start + word_seconds), tokens


def _write_speaker(root, stem, segments):
    words, links = [], []
    for index, (start, end, tokens) in enumerate(segments):
        first = len(words)
        for text, begins, ends in tokens:
            times = "" if begins is None else f' starttime="{begins}" endtime="{ends}"'
            common = f'nite:id="{stem}.words{len(words)}"{times}'
            punctuation = ' punc="true"' if text in ".,?!" else ""
            is_mark = text.startswith("<")
            words.append(f"{text[:-1]} {common}/>" if is_mark else f"<w {common}{punctuation}>{escape(text)}</w>")
        link = f"{stem}.words.xml#id({stem}.words{first})..id({stem}.words{len(words) - 1})"
        times = f'transcriber_start="{start}" transcriber_end="{end}"'
        links.append(f'<segment nite:id="{stem}.sync{index}" {times}><nite:child href="{link}"/></segment>')
    write_xml(root / f"words/{stem}.words.xml", words)
    write_xml(root / f"segments/{stem}.segments.xml", links)


def write_annotations(corpus_dir, meetings, seconds=12):
    """`meetings[id][agent]` has `segments` and perhaps `headset`, `movement`, `head`. Events: (start, end, type)."""
    root, listing = corpus_dir / "annotations", []
    for meeting, speakers in meetings.items():
        listing.append(f'<meeting observation="{meeting}" duration="{seconds}">')
        for index, (agent, speaker) in enumerate(speakers.items()):
            channel = speaker.get("headset", index)
            listing.append(f'<speaker nxt_agent="{agent}" channel="{channel}" global_name="{meeting[:6]}{agent}"/>')
            _write_speaker(root, f"{meeting}.{agent}", speaker["segments"])
            for folder, tag in (("movement", "movement"), ("headGesture", "head")):
                if tag in speaker:
                    events = [f'<{tag} starttime="{a}" endtime="{b}" type="{kind}"/>' for a, b, kind in speaker[tag]]
                    write_xml(root / f"{folder}/{meeting}.{agent}.{tag}.xml", events)
        listing.append("</meeting>")
    write_xml(root / "corpusResources/meetings.xml", listing)


def write_corpus(corpus_dir, names=("ES2002a", "IS1000a", "TS3005a")):
    """Meetings of 12 s, each with two speakers and four segments, at 1, 3.5, 6 and 9 s."""
    speakers = {
        "A": {"segments": [say(1, "shall we begin now ?"), say(6, "the T_V_ is on .")], "movement": [(0, 12, "sit")]},
        "B": {"segments": [say(3.5, "yes I think so ."), say(9, "that is all then .")]},
    }
    write_annotations(corpus_dir, dict.fromkeys(names, speakers))
    random = np.random.default_rng(0)
    for meeting in names:
        (folder := corpus_dir / meeting / "audio").mkdir(parents=True)
        for channel in ["Headset-0", "Headset-1", *(f"Array1-0{number}" for number in range(1, 9))]:
            noise = random.integers(-2000, 2000, 12 * 16000, dtype=np.int16)
            soundfile.write(folder / f"{meeting}.{channel}.wav", noise, 16000)
    return corpus_dir
