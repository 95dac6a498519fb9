"""Building blocks for admin pages. Import them from this package.

The theme (ops/static/vestnik/components.css) defines these CSS classes. In `.tone-*`, the suffix
is a `Severity`.

    .card                       a panel; .tone-* colors its edge and heading
    .card-grid                  a responsive grid of cards
    .columns                    a wide column and a narrow one, stacked on small screens
    .page-head, .tabs           a heading with buttons beside it; links to sibling pages
    .action-bar                 a .button-row that sticks to the bottom of the viewport
    .notice.tone-*              a message with a tinted background
    .badge.tone-*               a short status label; see `render_badge`
    .button                     a link or a button; also .button.primary and .button.danger
    .button-row                 a wrapping row of buttons
    table.data                  a table; wrap it in .scrolls if it may overflow a small screen
    dl.facts                    names and values in two columns
    ul.rows                     a list with separators; each row spaces out its children
    ol.timeline                 events in order; each li may have a .tone-* class
    .field                      a label above its control, outside the admin's own fieldsets
    details.fold                a collapsible section
    pre.raw                     external text, wrapped and scrollable
    .quiet                      secondary text

Colors are CSS variables: --surface, --body-fg, --body-quiet-color, --hairline-color, --primary,
and --tone and --tone-bg inside a .tone-* element. A custom page extends admin/page.html.
"""

from config.common.admin.components import Panel, PanelRow, Severity, build_panel, render_badge
from config.common.admin.pages import (
    OPERATION_ERRORS,
    build_admin_path,
    format_operation_error,
    get_admin_object,
    get_staff_user,
    is_confirmed,
    render_admin_page,
    render_confirmation_page,
    report_errors_as_messages,
    report_errors_on_form,
)
from config.common.admin.tables import (
    CappedCount,
    KeysetPaginatedAdmin,
    ReadOnlyAdmin,
    get_capped_count,
)

__all__ = [
    "OPERATION_ERRORS",
    "CappedCount",
    "KeysetPaginatedAdmin",
    "Panel",
    "PanelRow",
    "ReadOnlyAdmin",
    "Severity",
    "build_admin_path",
    "build_panel",
    "format_operation_error",
    "get_admin_object",
    "get_capped_count",
    "get_staff_user",
    "is_confirmed",
    "render_admin_page",
    "render_badge",
    "render_confirmation_page",
    "report_errors_as_messages",
    "report_errors_on_form",
]
