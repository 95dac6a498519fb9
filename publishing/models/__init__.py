from publishing.destinations.base import UpdateConflict
from publishing.models.announcement import Announcement
from publishing.models.article import Article, Revision
from publishing.models.attempt import Attempt
from publishing.models.destination import Destination, SendingPause
from publishing.models.image import Image
from publishing.models.journal import JournalAction, JournalEntry
from publishing.models.placement import Placement
from publishing.models.publication import Publication
from publishing.models.states import ConfirmationSource, LookupStatus, PublishState, SendTrigger

__all__ = [
    "Announcement",
    "Article",
    "Attempt",
    "ConfirmationSource",
    "Destination",
    "Image",
    "JournalAction",
    "JournalEntry",
    "LookupStatus",
    "Placement",
    "Publication",
    "PublishState",
    "Revision",
    "SendTrigger",
    "SendingPause",
    "UpdateConflict",
]
