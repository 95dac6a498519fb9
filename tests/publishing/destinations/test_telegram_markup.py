import pytest
from hypothesis import given
from hypothesis import strategies as st

from publishing.content.html import sanitize_html
from publishing.destinations.telegram.markup import build_excerpt, convert_html, strip_markup
from tests.support.fakes import telegram_html

TAGS = ["p", "b", "em", "a href='https://a.ru/?a&b'", "a", "ul", "ol", "li", "pre", "code", "h2"]
TAGS += [
    "blockquote",
    "table",
    "td",
    "tr",
    "th",
    "br",
    "img src=https://a.ru/a.png",
    "a href=tel:1",
    "s",
]
FRAGMENTS = [
    *(f"<{tag}>" for tag in TAGS),
    *(f"</{tag.split()[0]}>" for tag in TAGS),
    "я",
    " ",
    "&lt;",
]


@pytest.mark.parametrize(
    ("html", "markup"),
    [
        ("<h2>Раз</h2>\n<p>Два<br>три&nbsp;&lt;</p><p></p>", "<b>Раз</b>\n\nДва\nтри\xa0&lt;"),
        ("<p><strong>а</strong> <em>б</em><sup>2</sup></p>", "<b>а</b> <i>б</i>²"),
        ("<ul><li><p>а</p><ol start=3><li>б<li>в</ol><li>г</ul>д", "• а\n  3. б\n  4. в\n• г\n\nд"),
        ("<table><tr><th>а<th>б<tr><td>1<td>2</table>", "<b>а</b> | <b>б</b>\n1 | 2"),
        ("<blockquote><p>а</p><blockquote>б</blockquote>", "<blockquote>а\n\nб</blockquote>"),
        ("<pre><code>а\n  б</code></pre>", "<pre>а\n  б</pre>"),
        ('<a href="https://a.ru/?a&b">а</a>', '<a href="https://a.ru/?a&amp;b">а</a>'),
        ("H<sub>2</sub>O 10<sup>-2</sup> 1<sup>й</sup>", "H₂O 10⁻² 1й"),
        ("<table><tr><td><p>а</p><p>б<br>в</p><td><p>г</p></table>д", "а б в | г\n\nд"),
        ("<table><tr><td><td>а<td><tr><td>б<td><p></p><td>в</table>", "| а\nб | | в"),
        ("<table><tr>\n<td> а </td>\n<td><ul><li>б<li>в</ul></td>\n</table>", "а | • б • в"),
        ("<ul><li></li></ul><p>а</p>", "а"),
        ('а<img src="https://a.ru/a.png">б <img src="/a.png"> в', "а б в"),
        (
            'а<a href="https://a.ru"><img src="https://a.ru/a.png" alt="б"></a>в',
            'а <a href="https://a.ru">б</a> в',
        ),
        (
            '<a href="https://a.ru"><img src="https://a.ru/a.png"></a>',
            '<a href="https://a.ru">https://a.ru</a>',
        ),
        ('<a href="tel:+7495"><img src="https://a.ru/a.png"></a>', "+7495"),
        ('<a href="mailto:a@b.ru?subject=x">Почта</a>.', "Почта (a@b.ru)."),
        ('<a href="mailto:a@b.ru">A@b.ru</a>', "A@b.ru"),
        ('<a href="tel:+74951234567">+7 (495) 123-45-67</a>', "+7 (495) 123-45-67"),
        ('<a href="tel:%2B7495"><b>Звоните</b></a>', "<b>Звоните</b> (+7495)"),
        ('<a href="http://wiki/a.b?c&d">Вики</a>', "Вики (http://wiki/a.b?c&amp;d)"),
        ('<code><a href="https://a.ru">а</a></code>', "<code>а (https://a.ru)</code>"),
        ('<a href="#note">[1]</a>', "[1]"),
    ],
)
def test_conversion_preserves_structure(html, markup):
    assert convert_html(sanitize_html(html)) == markup


@pytest.mark.parametrize(
    ("max_length", "expected"), [(100, "а &lt; <s>шесть</s> пять"), (8, "а &lt; <s>ше…</s>")]
)
def test_excerpt_keeps_strikethrough(max_length, expected):
    assert build_excerpt("<b>а</b> &lt; <s>шесть</s> пять\n\nб", max_length) == expected


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join))
def test_markup_is_valid_and_lossless(html):
    markup = convert_html(sanitize_html(html))
    assert telegram_html.parse_markup(markup)[0] == strip_markup(markup)
    assert markup.count("я") == html.count("я")
