"""Sets `in_doubt` again where a rejection cleared it.

Only a live post and a rejection cleared `in_doubt`, and a post stops being live only with a
`not_live` journal entry. So a placement that is not live is in doubt if its last `unknown` or
`posted_as_new` entry has no `not_live` entry after it.
"""

from django.db import migrations

RESTORE_DOUBT = """
UPDATE publishing_placement AS placement SET in_doubt = true
WHERE NOT in_doubt AND live_revision_id IS NULL AND (
    SELECT entry.event FROM publishing_journalentry AS entry
    JOIN publishing_publication AS publication ON publication.id = entry.publication_id
    WHERE publication.placement_id = placement.id
      AND entry.event IN ('unknown', 'posted_as_new', 'not_live')
    ORDER BY entry.id DESC LIMIT 1
) <> 'not_live'
"""


class Migration(migrations.Migration):
    dependencies = [("publishing", "0004_destination_names")]

    operations = [migrations.RunSQL(RESTORE_DOUBT, reverse_sql=migrations.RunSQL.noop)]
