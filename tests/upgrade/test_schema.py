"""Released migrations keep their operations, and an upgrade ends at the current schema."""

import re

SCHEMA_OBJECTS = """
SELECT concat_ws(
    ' ', 'column', relname, attname, format_type(atttypid, atttypmod), attnotnull, attidentity,
    attgenerated, attcollation::regcollation, pg_get_expr(adbin, adrelid, true)
)
FROM pg_class
JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'v', 'm')
UNION ALL
SELECT concat_ws(' ', 'constraint', conrelid::regclass, conname, pg_get_constraintdef(oid, true))
FROM pg_constraint WHERE connamespace = 'public'::regnamespace AND contype <> 'n'
UNION ALL
SELECT pg_get_indexdef(oid, 0, true)
FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'i'
UNION ALL
SELECT concat_ws(' ', 'options', relname, reloptions)
FROM pg_class WHERE relnamespace = 'public'::regnamespace AND reloptions IS NOT NULL
UNION ALL
SELECT concat_ws(' ', pg_get_triggerdef(oid, true), tgenabled)
FROM pg_trigger WHERE NOT tgisinternal
UNION ALL
SELECT pg_get_functiondef(oid)
FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND prokind = 'f'
"""
LATEST_MIGRATIONS = (
    "SELECT DISTINCT ON (app) app, name FROM django_migrations ORDER BY app, id DESC"
)

# Unlike `manage.py migrate`, this sends no post_migrate, whose receivers need the current schema.
MIGRATE_TO_TARGETS = """
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

MigrationExecutor(connection).migrate({targets!r})
"""


def fetch_schema(installation):
    # Restoring a dump moves the cast in `ARRAY['a']::text[]` to the array's elements.
    definitions = installation.fetch_values(SCHEMA_OBJECTS)
    return {re.sub(r"::text(\[\])?", "", definition) for definition in definitions}


def test_initial_migrations_unchanged(create_installation, released):
    installation = create_installation()
    targets = released.fetch_rows(LATEST_MIGRATIONS)
    installation.run_script(MIGRATE_TO_TARGETS.format(targets=targets))
    assert fetch_schema(installation) == fetch_schema(released)


def test_schema_matches_fresh_installation(create_installation, migrated):
    installation = create_installation()
    installation.run_command("migrate")
    assert fetch_schema(migrated) == fetch_schema(installation)
