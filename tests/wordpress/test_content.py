import json
from html import unescape
from urllib.parse import unquote, urlsplit

import pytest

from publishing import actions
from publishing.content.html import MAX_BODY_LENGTH
from publishing.delivery.payloads import render_preview
from publishing.destinations.wordpress.steps import POST_EDITED
from publishing.models import Publication
from tests.support.publishing import get_publish_state, reload_row

RICH_HTML = """\
<h2>Раз&nbsp;два</h2><p>«А» &amp; <a href="https://a.ru/?a=1&amp;b[]=2" title='"'>б</a>
<br><u>в</u><s>г</s><sub>1</sub> C:\\new 🎄 <a href="tel:+7495">д</a></p><hr>
<ol start="3"><li>е</ol>
<table><tr><td colspan="2">ж</table><pre><code>&lt;?php -- ?&gt;</code></pre>"""
YOUTUBE_URL = "https://www.youtube.com/watch?v=AAAA--AAAAA&amp;t=5"
# The test site has no network, so this plugin stands in for YouTube's oEmbed endpoint.
OEMBED_PLUGIN = """
add_filter('pre_http_request', function ($response, $arguments, $url) {
    parse_str(parse_url($url, PHP_URL_QUERY), $query);
    if (!str_starts_with($url, 'https://www.youtube.com/oembed')) return $response;
    $html = '<iframe src="' . esc_attr($query['url']) . '"></iframe>';
    $body = json_encode(['type' => 'video', 'html' => $html]);
    return ['response' => ['code' => 200], 'body' => $body];
}, 20, 3);
"""


def build_video_paragraph(url):
    return f'<p><a href="{url}">{url}</a></p>'


def fetch_public_post(blog):
    (post,) = json.loads(blog.fetch_path("/?rest_route=/wp/v2/posts"))
    return post


def publish_edit(publishing, publication, **changes):
    (update,) = publishing.approve(
        actions.edit_article(publishing.editor, publication.article, changes)
    )
    publishing.dispatch()
    return update


def test_all_fields_are_published(publishing, blog, create_image):
    cover, photo = create_image("JPEG"), create_image("WEBP")
    body = f'<p>Вид</p><img src="{photo.get_absolute_url()}" alt="Фасад">'
    text = {"title": "Парк", "summary": "Кратко", "slug": "новый-парк", "body": body}
    publication = publishing.create_sent_publication(
        **text, tags=["Новый год", "R&D <1>"], cover=cover
    )
    post, (first, second) = fetch_public_post(blog), blog.images
    assert (post["title"]["rendered"], unquote(post["slug"])) == ("Парк", "новый-парк")
    assert post["excerpt"]["rendered"].strip() == "<p>Кратко</p>"
    assert blog.tags == [("R&D <1>", 1), ("Новый год", 1)]
    assert post["featured_media"] == int(first["ID"])
    assert f'src="{second["guid"]}" alt="Фасад"' in post["content"]["rendered"]
    assert blog.fetch_path(urlsplit(second["guid"]).path) == photo.file.read()
    assert publication.placement.remote_url == post["link"]


def test_marker_hidden_and_shortcodes_escaped(publishing, blog):
    publishing.create_sent_publication(
        body='<p>Раз\nдва [caption width="9" caption="x"]три[/caption]</p>'
    )
    rendered = unescape(fetch_public_post(blog)["content"]["rendered"])
    assert rendered.startswith("<p>Раз\nдва [caption")
    assert rendered.endswith("три[/caption]</p>")


@pytest.mark.parametrize("role", ["author", "editor"])
def test_normalized_html_is_not_conflict(publishing, blog, wordpress, role):
    publishing.configure_site(
        username=f"an-{role}", password=wordpress.add_user(f"an-{role}", role)
    )
    first = publishing.create_sent_publication(
        title='A & "Б" <в> \\ [г]', summary="1 < 2 &amp;\n\n'3'", body=RICH_HTML
    )
    first.placement.remote_memo = {}  # As after a lost response: only the marker remains.
    first.placement.save()
    assert get_publish_state(publish_edit(publishing, first, title="Иначе")) == "published"
    assert "C:\\new 🎄" in blog.get_posts()[0]["post_content"]


def test_slug_collision_keeps_other_post(publishing, blog):
    publishing.create_sent_publication(title="Первый", slug="park")
    second = publishing.create_sent_publication(title="Второй", slug="park")
    publish_edit(publishing, second, title="Третий")
    posts = [(post["post_title"], post["post_name"]) for post in blog.get_posts()]
    assert posts == [("Первый", "park"), ("Третий", "park-2")]
    assert second.placement.remote_url.endswith("/park-2/")


def test_long_slug_matches_preview(publishing, blog):
    title = " ".join(["Достопримечательности Подмосковья"] * 7)
    first = publishing.create_sent_publication(title=title)
    publishing.create_sent_publication(title=title)
    slug = "достопримечательности-подмосковья"
    assert blog.titles == [title, title]
    assert [unquote(post["post_name"]) for post in blog.get_posts()] == [slug, f"{slug}-2"]
    assert f"Slug: {slug}\n" in render_preview(first.revision, publishing.site)


def test_tags_and_images_are_reused(publishing, blog, create_image):
    cover = create_image()
    publishing.create_sent_publication(tags=["Москва"], cover=cover)
    second = publishing.create_sent_publication(tags=["москва"], cover=cover)
    assert (blog.tags, len(blog.images)) == ([("Москва", 2)], 1)
    publish_edit(publishing, second, tags=[], cover=None)
    assert blog.tags == [("Москва", 1)]
    assert blog.run_php_on_post("return has_post_thumbnail($id);") is False


def test_unusual_tags_are_preserved(publishing, blog):
    prefix = "достопримечательности подмосковья и"
    tags = [
        "2027",
        "C++",
        "C#",
        "а, б",
        "🎄",
        "🎁",
        "ёж",
        "еж",
        "д'Арк",
        f"{prefix} я",
        f"{prefix} ты",
    ]
    publishing.create_sent_publication(tags=tags)
    publishing.create_sent_publication(tags=tags)
    assert blog.tags == sorted((tag, 2) for tag in tags)


def test_remote_slug_edit_is_kept(publishing, blog):
    first = publishing.create_sent_publication(slug="park")
    blog.run_php_on_post("wp_update_post(['ID' => $id, 'post_name' => 'remote-slug']);")
    publish_edit(publishing, first, title="Иначе")
    assert blog.get_posts()[0]["post_name"] == "remote-slug"
    publish_edit(publishing, first, slug="local-slug")
    assert blog.get_posts()[0]["post_name"] == "local-slug"


def test_longest_body_can_be_updated(publishing, blog):
    body = f"<p>{'🎄' * (MAX_BODY_LENGTH - 7)}</p>"
    publication = publishing.create_sent_publication(body=body)
    update = publish_edit(publishing, publication, title="Иначе")
    assert get_publish_state(update) == "published"
    assert body in blog.get_posts()[0]["post_content"]


@pytest.mark.parametrize(
    "url",
    [YOUTUBE_URL, "https://youtu.be/AAAAAAAAAAA", "https://www.youtube.com/shorts/AAAAAAAAAAA"],
)
def test_only_youtube_is_embedded(publishing, blog, wordpress, url):
    wordpress.add_plugin(OEMBED_PLUGIN)
    links = "".join(
        [
            build_video_paragraph("https://vkvideo.ru/video-1_2"),
            build_video_paragraph("https://rutube.ru/video/abc/"),
            f'<p><a href="{url}">Видео</a></p>',
        ]
    )
    publishing.create_sent_publication(body=build_video_paragraph(url) + links)
    rendered = unescape(fetch_public_post(blog)["content"]["rendered"])
    assert rendered.count("<iframe") == 1
    assert f'src="{unescape(url)}"></iframe>' in rendered
    assert rendered.endswith(unescape(links))


def test_failed_embed_is_link(publishing, blog):
    publishing.create_sent_publication(body=build_video_paragraph(YOUTUBE_URL))
    rendered = unescape(fetch_public_post(blog)["content"]["rendered"])
    assert rendered.startswith(f'<p><a href="{unescape(YOUTUBE_URL)}">')


def test_embed_keeps_edit_detection(publishing, blog, wordpress):
    wordpress.add_plugin(OEMBED_PLUGIN)
    first = publishing.create_sent_publication(body=build_video_paragraph(YOUTUBE_URL))
    first.placement.remote_memo = {}  # As after a lost response: only the marker remains.
    first.placement.save()
    assert get_publish_state(publish_edit(publishing, first, title="Иначе")) == "published"
    wordpress.run_sql("UPDATE wp_posts SET post_content = REPLACE(post_content, 't=5', 't=9')")
    assert reload_row(publish_edit(publishing, first, title="Снова")).reason == POST_EDITED


def test_stored_payload_is_sent_unchanged(publishing, blog):
    body = build_video_paragraph(YOUTUBE_URL)
    publishing.create_approved_publication(body=body)
    payload = {"mark": "0" * 16, "title": "Парк", "summary": "", "body": body, "slug": "park"}
    payload |= {"tags": [], "cover_url": "", "images": {}}
    Publication.objects.update(payload=json.dumps(payload))
    publishing.dispatch()
    assert f"-->{body}<!--" in blog.get_posts()[0]["post_content"]
