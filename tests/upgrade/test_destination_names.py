COPY_DESTINATION = """
INSERT INTO publishing_destination
SELECT (jsonb_populate_record(original, jsonb_build_object(
    'id', %s::int, 'name', %s::text, 'is_active', %s::bool, 'creation_key', '', 'link_from_id', null
))).*
FROM publishing_destination AS original ORDER BY id LIMIT 1
"""
# (stored name, is_active, expected name)
DESTINATIONS = [
    ("Витрина", False, "Витрина (4)"),
    ("Витрина", True, "Витрина"),
    ("ВИТРИНА", True, "ВИТРИНА (3)"),
    ("витрина (2)", True, "витрина (2)"),
    ("я" * 100, True, "я" * 100),
    ("я" * 100, True, "я" * 96 + " (2)"),
]


def test_duplicate_names_are_numbered(create_installation, released):
    installation = create_installation(released)
    with installation.connect() as connection:
        for pk, (name, is_active, _) in enumerate(DESTINATIONS, 1000):
            connection.execute(COPY_DESTINATION, [pk, name, is_active])

    installation.run_command("migrate")

    query = "SELECT name FROM publishing_destination WHERE id >= 1000 ORDER BY id"
    assert installation.fetch_values(query) == [expected for *_, expected in DESTINATIONS]
