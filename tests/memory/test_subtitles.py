import pytest

from vsrl.memory.subtitles import read_subtitles

ROLLING = """WEBVTT
Kind: captions

NOTE made by a machine

STYLE
::cue { color: red }

00:00:00.000 --> 00:00:02.000 align:start position:0%
\x20
the<00:00:00.500><c> door</c><00:00:01.000><c> opens</c>

00:00:02.000 --> 00:00:02.010 align:start position:0%
the door opens
\x20

second
00:02.010 --> 00:04.000
the door opens
<v Narrator>salt &amp; pepper</v>
"""


def test_rolling_captions_give_the_spoken_words_once(tmp_path):
    (tmp_path / "a.vtt").write_text(ROLLING)
    assert read_subtitles(tmp_path / "a.vtt") == [(0, 2, "the door opens"), (2.01, 4, "salt & pepper")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_srt_in_each_usual_encoding(tmp_path, encoding):
    text = '1\r\n00:00:01,000 --> 00:00:02,500\r\n<font color="white" size=".72c">Un café, déjà</font>\r\n'
    (tmp_path / "a.srt").write_bytes(text.encode(encoding))
    assert read_subtitles(tmp_path / "a.srt") == [(1, 2.5, "Un café, déjà")]
