"""The hand-written triggers of 0001_initial. Do not edit: 0003 replaces them with pgtrigger."""

from django.db import migrations

CREATE_IS_OPEN_FUNCTION = """
CREATE FUNCTION publishing_is_open(publication bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM publishing_publication AS p
        JOIN publishing_placement AS place ON place.id = p.placement_id
        WHERE p.id = publication
          AND (p.publish_state IN ('approved', 'publishing', 'unknown') OR place.in_doubt)
    )
$$
"""

CREATE_REFUSE_FUNCTION = """
CREATE FUNCTION publishing_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = TG_NAME;
END
$$
"""

# Name, table, statement, and the condition under which the statement is rejected.
TRIGGER_DEFINITIONS = [
    ("revision_is_immutable", "revision", "UPDATE", "true"),
    ("journal_is_append_only", "journalentry", "UPDATE", "true"),
    ("open_journal_is_kept", "journalentry", "DELETE", "publishing_is_open(OLD.publication_id)"),
    ("open_attempt_is_kept", "attempt", "DELETE", "publishing_is_open(OLD.publication_id)"),
    (
        "attempt_is_append_only",
        "attempt",
        "UPDATE",
        # Retention may drop the raw reply, and nothing else, of a publication that is closed.
        "OLD.result <> '' AND (publishing_is_open(OLD.publication_id)"
        """ OR to_jsonb(NEW) <> to_jsonb(OLD) || '{"reply": ""}')"""
        " OR (OLD.publication_id, OLD.number, OLD.step, OLD.cause, OLD.started_at)"
        " <> (NEW.publication_id, NEW.number, NEW.step, NEW.cause, NEW.started_at)",
    ),
    ("key_is_kept", "publication", "DELETE", "true"),
    (
        "key_never_changes",
        "publication",
        "UPDATE",
        "(OLD.publish_key, OLD.placement_id, OLD.revision_id)"
        " <> (NEW.publish_key, NEW.placement_id, NEW.revision_id)",
    ),
]

DROP_TRIGGERS = "DROP FUNCTION publishing_refuse, publishing_is_open CASCADE"

TRIGGERS = migrations.RunSQL(
    sql=[
        CREATE_IS_OPEN_FUNCTION,
        CREATE_REFUSE_FUNCTION,
        *(
            f"CREATE TRIGGER {name} BEFORE {statement} ON publishing_{table} "
            f"FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION publishing_refuse()"
            for name, table, statement, condition in TRIGGER_DEFINITIONS
        ),
    ],
    reverse_sql=[DROP_TRIGGERS],
)
