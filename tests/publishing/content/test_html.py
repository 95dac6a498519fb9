import pytest
from hypothesis import given
from hypothesis import strategies as st

from publishing.content.html import (
    convert_html,
    list_content_losses,
    make_links_absolute,
    sanitize_html,
)

UPLOAD_PATH = "/images/8c719a5e-8a62-497e-abd8-39594331226c.png"
RUTUBE_ID = "0123456789abcdef" * 2


def build_word_item(marker, text, level=1, list_id="l0"):
    return (
        f"<p style='mso-list:{list_id} level{level} lfo1'>"
        f"<span style='mso-list:Ignore'>{marker}<span>&nbsp; </span></span>{text}</p>\n"
    )


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<strike>а</strike><ins>б</ins><kbd>в</kbd>", "<s>а</s><u>б</u><code>в</code>"),
        ('<span style="text-decoration: line-through">а</span>', "<s>а</s>"),
        (
            '<b style="font-weight:normal"><p>а <span style="font-weight:700">б</span></p></b>',
            "<p>а <strong>б</strong></p>",
        ),
        ('<p style="font-weight:700"><span style="font-weight:400">а</span></p>', "<p>а</p>"),
        ('<h2 style="font-weight:700">а</h2>', "<h2>а</h2>"),
        ('м<span style="vertical-align:super">2</span>', "м<sup>2</sup>"),
        ('<p style="mso-outline-level:3">а</p>', "<h3>а</h3>"),
        ("<dl><dt>а<dd>б</dl><section>в</section>г", "<p>а</p><p>б</p><p>в</p><p>г</p>"),
        (
            '<p><b>а<span style="display:block"></span>б</b>в</p>',
            "<p><b>а</b></p><p><b>б</b>в</p>",
        ),
        ("<button>а</button><button>б</button>.", "а б."),
        ('<div style="display:flex"><span>а</span><b>б</b></div>', "<div>а<b> б</b></div>"),
        ("<span>сло</span><span>во</span>", "слово"),
        ('<span style="white-space:pre-wrap">а\nб</span>', "а<br>б"),
        ("<td>а</td><td>б</td>", "<table><tbody><tr><td>а</td><td>б</td></tr></tbody></table>"),
        ('<section dir="rtl">א</section>', '<div dir="rtl"><p>א</p></div>'),
        ('а <bdi dir="rtl">א</bdi>', 'а <span dir="rtl">א</span>'),
        ('<p style="direction:rtl">א</p>', '<p dir="rtl">א</p>'),
        ("<ul><li>а</li><ul><li>б</li></ul></ul>", "<ul><li>а<ul><li>б</li></ul></li></ul>"),
        ('<ol><li style="list-style-type:lower-alpha">а</ol>', '<ol type="a"><li>а</li></ol>'),
        (
            build_word_item("3.", "а") + build_word_item("b)", "б", level=2),
            '<ol start="3"><li><p>а</p><ol start="2" type="a"><li><p>б</p></li></ol></li></ol>',
        ),
        (
            build_word_item("IV.", "а") + build_word_item("o", "б", list_id="l1"),
            '<ol start="4" type="I"><li><p>а</p></li></ol><ul><li><p>б</p></li></ul>',
        ),
        ("<input type=checkbox checked>а", "☑ а"),
        ('<img class="emoji" alt="🎄" src="/e.png">', "🎄"),
        ('<img src="/1.gif" data-src="//a.ru/a.png">', '<img src="https://a.ru/a.png">'),
        ('а<sup><a href="#fn1">1</a></sup><a href="#ref1">↩︎</a>', "а<sup>1</sup>↩︎"),
        ('<x-y onclick="x()">а</x-y><style>p{}</style><svg aria-hidden="true"></svg>', "а"),
        ("<title>а</title><noscript><img></noscript>б", "б"),
    ],
)
def test_markup_is_converted_without_loss(html, expected):
    assert convert_html(html) == (expected, [])
    assert sanitize_html(expected) == expected


@pytest.mark.parametrize(
    ("source", "expected_url"),
    [
        ("//www.youtube-nocookie.com/embed/A-_?rel=0", "https://www.youtube.com/watch?v=A-_"),
        ("https://youtube.com/embed/A?start=9", "https://www.youtube.com/watch?v=A&amp;t=9"),
        (
            "https://www.youtube.com/embed/videoseries?list=PL1",
            "https://www.youtube.com/playlist?list=PL1",
        ),
        ("https://vk.com/video_ext.php?oid=-1&id=2&hd=2", "https://vkvideo.ru/video-1_2"),
        (f"https://rutube.ru/play/embed/{RUTUBE_ID}/", f"https://rutube.ru/video/{RUTUBE_ID}/"),
        (
            f"https://rutube.ru/play/embed/{RUTUBE_ID}?p=key",
            f"https://rutube.ru/video/private/{RUTUBE_ID}/?p=key",
        ),
        ("https://maps.example/widget/1", "https://maps.example/widget/1"),
    ],
)
def test_player_becomes_link_paragraph(source, expected_url):
    expected = f'<p>а</p><p><a href="{expected_url}">{expected_url}</a></p><p>б</p>'
    assert convert_html(f'<p>а<iframe src="{source}"></iframe>б</p>') == (expected, [])
    assert convert_html(f'а<video><source src="{source}">в</video>б') == (expected, [])


@pytest.mark.parametrize(
    ("html", "expected", "expected_message"),
    [
        ('<a href="/offer">Акция</a>', "Акция", "“Акция” to /offer"),
        ('<a href="#prices">Цены</a>', "Цены", "#prices"),
        ('<a href="HTTP://TestServer:80/admin/">а</a>', "а", "/admin/"),
        ('<a href="https:offer">а</a>', "а", "https:offer"),
        ('<a href="http://[">а</a>', "а", "http://["),
        ('<a href="viber://chat">а</a>', "а", "viber://chat"),
        ('до<img src="cid:1" alt="План">после', "до после", "“План”"),
        ('<p>План:</p><img src="/a.png">', "<p>План:</p>", "after “План:”"),
        ('<iframe srcdoc="а"></iframe>', "", "embedded"),
        ("<svg><text>а</text></svg>", "", "drawing"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "", "formula"),
        ("<select><option>а<option>б</select>", "", "form field"),
    ],
)
def test_loss_is_reported(html, expected, expected_message):
    (message,) = list_content_losses(html)
    assert expected_message in message
    assert sanitize_html(html) == expected


def test_loss_messages_are_capped():
    messages = list_content_losses("<img>" * 1000)
    assert (len(messages), messages[-1]) == (11, "Other parts that cannot be kept: 990.")


@pytest.mark.parametrize(
    "html",
    [
        "Текст <b>без</b>\nабзацев &amp; &lt;&nbsp;",
        '<div><a>а</a><p></p></div>\n<hr><ol start="3"><li>б</li>\n</ol><pre>в\n  г</pre>',
        f'<figure><img src="{UPLOAD_PATH}" alt="а"><figcaption>б</figcaption></figure>',
        '<a href="tel:+7495" title="&quot;">а</a><a href="http://testserver:8001/">б</a>',
    ],
)
def test_sanitized_html_is_unchanged(html):
    assert convert_html(html) == (html, [])


def test_old_revision_has_no_link_to_site():
    links = ("#_ftn1", "/offer", "", "?a", "//testserver/a", "http://testserver/admin/")
    html = "".join(f'<a href="{href}">а</a>' for href in links) + '<img alt="б"><img src="a.png">'
    assert make_links_absolute(html) == "<a>а</a>" * len(links)


def test_upload_path_is_made_absolute():
    html = f'<p dir="rtl"><a href="{UPLOAD_PATH}"><img src="{UPLOAD_PATH}"></a></p>'
    assert make_links_absolute(html) == html.replace("/images", "http://testserver/images")


TAGS = ["p", "b", "del", "div", "section", "ul", "li", "li data-aria-level=2", "table", "td", "h2"]
TAGS += ["span style='display:block'", "span dir=rtl", "a href=/a", "pre", "br", "button"]
TAGS += ["p style='mso-list:l0 level2'", "span style='font-weight:bold;white-space:pre'"]
FRAGMENTS = [*(f"<{tag}>" for tag in TAGS), *(f"</{tag.split()[0]}>" for tag in TAGS)]
FRAGMENTS += ["я", " ", "<iframe src=https://a.ru></iframe>"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_conversion_keeps_all_text(html):
    sanitized = sanitize_html(html)
    assert sanitized.count("я") == html.count("я")
    assert list_content_losses(sanitized) == []
