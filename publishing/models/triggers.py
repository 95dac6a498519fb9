"""Triggers for invariants that a check constraint cannot express, such as immutability."""

from typing import Any

import pgtrigger
from django.db.models import Model

from publishing.models.states import OPEN_STATES

# For a row with a `publication_id`: the publication is open, or its placement is in doubt.
PUBLICATION_IS_OPEN = f"""EXISTS (
    SELECT FROM publishing_publication AS publication
    JOIN publishing_placement AS placement ON placement.id = publication.placement_id
    WHERE publication.id = OLD.publication_id
      AND (publication.publish_state IN {tuple(map(str, OPEN_STATES))} OR placement.in_doubt)
)"""


class IntegrityTrigger(pgtrigger.Trigger):
    """Rejects `operation` on a row if both `condition` and the SQL expression `violation` hold.

    `condition` becomes the WHEN clause, which is cheap but cannot contain a subquery. Unlike
    `pgtrigger.Protect`, this raises IntegrityError, with the trigger's name as the message.
    """

    when = pgtrigger.Before

    def __init__(self, *, violation: str = "true", **options: Any) -> None:
        super().__init__(**options)
        self.violation = violation

    def get_func(self, model: Model) -> str:
        return self.format_sql(f"""
            IF {self.violation} THEN
                RAISE integrity_constraint_violation USING MESSAGE = '{self.name}';
            END IF;
            RETURN {"OLD" if self.operation is pgtrigger.Delete else "NEW"};
        """)
