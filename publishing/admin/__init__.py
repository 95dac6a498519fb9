"""The admin pages for publishing. They modify data only through `publishing.actions`."""

from publishing.admin.articles import ArticleAdmin
from publishing.admin.destinations import DestinationAdmin

__all__ = ["ArticleAdmin", "DestinationAdmin"]
