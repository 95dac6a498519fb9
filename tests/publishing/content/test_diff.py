import pytest
from hypothesis import given
from hypothesis import strategies as st

from publishing.content.diff import DiffSegment, compute_diff, tokenize_html, tokenize_text

line_lists = st.lists(st.text(alphabet="аб ,.\t", max_size=12), max_size=3)


def join_segments(segments, excluded_change):
    return "".join(segment.text for segment in segments if segment.change != excluded_change)


@given(line_lists, line_lists)
def test_segments_reconstruct_both_texts(old, new):
    old, new = ("".join(f"{line}\n" for line in text) for text in (old, new))
    segments = compute_diff(tokenize_text(old), tokenize_text(new))
    assert join_segments(segments, excluded_change="added") == old
    assert join_segments(segments, excluded_change="removed") == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<p>Дом</p>", "<p><strong>Дом</strong></p>"),
        ("<p>Дом</p>", "<h2>Дом</h2>"),
        ("<ul><li>Дом</li></ul>", "<ol><li>Дом</li></ol>"),
        ('<a href="/a">Дом</a>', '<a href="/b">Дом</a>'),
        ("<p>Дом</p>", '<p dir="rtl">Дом</p>'),
        ("<ol><li>Дом</li></ol>", '<ol type="a"><li>Дом</li></ol>'),
        ('<img src="/a.png">', '<img src="/b.png">'),
    ],
)
def test_markup_change_is_detected(old, new):
    segments = compute_diff(tokenize_html(old), tokenize_html(new))
    assert {segment.change for segment in segments} != {"same"}


def test_long_paragraph_word_diff():
    words = [f"слово{number}" for number in range(9000)]
    edited = [*words[:7000], "другое", *words[7001:]]
    segments = compute_diff(tokenize_text(" ".join(words)), tokenize_text(" ".join(edited)))
    assert [segment.text for segment in segments if segment.change != "same"] == [
        " слово7000",
        " другое",
    ]


def test_formatting_is_segment_style():
    segments = compute_diff(
        tokenize_html("<p>Дом сдан</p>"), tokenize_html("<p><b>Дом</b> сдан</p>")
    )
    assert segments == [
        DiffSegment("removed", "Дом", ""),
        DiffSegment("added", "Дом", "strong"),
        DiffSegment("same", " сдан\n", ""),
    ]


def test_unchanged_run_is_collapsed():
    segments = compute_diff(tokenize_text("а\nб\nв\nг\nд"), tokenize_text("а\nб\nв\nг\nе"))
    assert join_segments(segments, excluded_change="removed") == "а\n⋯\nг\nе\n"
