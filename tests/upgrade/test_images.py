"""The migration records which of the release's images are in use."""

ADD_IMAGES_AND_REVISION = """
INSERT INTO publishing_image (id, file, extension, width, height)
SELECT (repeat(digit, 32))::uuid, digit, 'png', 1, 1 FROM unnest(ARRAY['1', '2', '3']) AS digit;
INSERT INTO publishing_revision
    (article_id, author_id, number, title, summary, slug, tags, cover_id, body)
SELECT id, author_id, 100, 'a', '', 'a', '{}', repeat('1', 32)::uuid,
    '<img src="/images/' || repeat('2', 32)::uuid || '.png">'
FROM publishing_article LIMIT 1
"""
IMAGE_STATES = """
SELECT EXISTS (SELECT FROM publishing_imagereference WHERE image_id = image.id),
    released_at IS NOT NULL
FROM publishing_image AS image WHERE file IN ('1', '2', '3') ORDER BY file
"""


def test_only_unreferenced_image_is_released(create_installation, released):
    installation = create_installation(released)
    with installation.connect() as connection:
        connection.execute(ADD_IMAGES_AND_REVISION)
    installation.run_command("migrate")
    assert installation.fetch_rows(IMAGE_STATES) == [(True, False), (True, False), (False, True)]
