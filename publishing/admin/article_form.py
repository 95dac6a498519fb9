"""The article form. It parses the input; `publishing.actions` cleans and validates the content."""

from datetime import datetime
from typing import Any, cast
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django import forms
from django.contrib.postgres.forms import SimpleArrayField
from django.core.exceptions import ValidationError
from django.db.models import Q, TextChoices
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from publishing.actions.guards import MAX_NOTE_LENGTH
from publishing.content.validation import ArticleChanges
from publishing.models import Article, Destination, Image

DATETIME_INPUT_FORMAT = "%Y-%m-%dT%H:%M"
MAX_SCHEDULE_YEARS = 10
# The form's version before the article exists. No stored version equals it.
NEW_ARTICLE_VERSION = 0

# The rich-text editor's labels, by the keys that it looks up. It has no Russian translation.
EDITOR_LABELS = {
    "paragraph": _("Plain text"),
    "heading2": _("Heading"),
    "heading3": _("Subheading"),
    "bold": _("Bold"),
    "italic": _("Italic"),
    "underline": _("Underlined"),
    "strike": _("Struck through"),
    "bulletList": _("Bulleted list"),
    "orderedList": _("Numbered list"),
    "blockquote": _("Quotation"),
    "horizontalRule": _("Divider"),
    "link": _("Make the selected words a link"),
    "unlink": _("Remove the link"),
    "figure": _("Insert an image"),
    "history:undo": _("Undo"),
    "history:redo": _("Redo"),
    "Edit Link": _("Link"),
    "URL": _("Address"),
    "Title": _("Tooltip"),
    "Edit Figure": _("Image"),
    "Edit Image": _("Image"),
    "Image URL": _("Address"),
    "Alternative Text": _("Description for those who cannot see it"),
    "Caption": _("Caption"),
    "Add caption": _("Add a caption"),
    "Remove caption": _("Remove the caption"),
    "Update": _("Apply"),
    "Cancel": pgettext_lazy("dialog", "Cancel"),
    "uploading": _("The image is being uploaded. You can save once it is here."),
    "uploadFailed": _("The image could not be uploaded. Check its size and your connection."),
    "pasting": _("The text is being pasted. You can save once it is here."),
    "pasteFailed": _("Only the plain text was pasted, without formatting, links or images."),
}


class Timing(TextChoices):
    """When an approved revision is sent."""

    NOW = "now", _("As soon as it is approved")
    LATER = "later", _("Later, at a set time")


APPROVE_LABELS = {
    Timing.NOW: _("Approve and publish now"),
    Timing.LATER: _("Approve and schedule"),
}


class TimeZoneField(forms.CharField):
    """A hidden IANA time zone name. It defaults to the current time zone."""

    widget = forms.HiddenInput

    def clean(self, value: Any) -> ZoneInfo:
        try:
            return ZoneInfo(value or timezone.get_current_timezone_name())
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise ValidationError(_("This time zone is not known.")) from None


class TagsField(SimpleArrayField):
    """A comma-separated list that is displayed with a space after each comma."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value


class ArticleForm(forms.Form):
    """Edits `article`, or creates one if it is None.

    The view sets `saved` once the content is stored, even if the action that follows fails.
    """

    title = forms.CharField(
        label=_("Title"), error_messages={"required": _("Give the article a title.")}
    )
    summary = forms.CharField(
        label=_("Summary"), required=False, widget=forms.Textarea({"rows": 2})
    )
    body = forms.CharField(label=_("Text"), required=False, widget=forms.Textarea)
    cover = forms.ModelChoiceField(
        Image.objects.all(),
        label=_("Cover"),
        required=False,
        widget=forms.HiddenInput,
        error_messages={"invalid_choice": _("The image no longer exists. Choose it again.")},
    )
    tags = TagsField(
        forms.CharField(required=False),
        label=_("Tags"),
        required=False,
        help_text=_("Separate them with commas."),
    )
    slug = forms.CharField(
        label=_("Slug"), required=False, help_text=_("Left empty, it is made from the title.")
    )
    destinations = forms.ModelMultipleChoiceField(
        Destination.objects.none(),
        label=_("Destinations"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"invalid_choice": _("One of them is no longer in use. Check the list.")},
    )
    timing = forms.ChoiceField(label=_("When to publish"), choices=Timing, widget=forms.RadioSelect)
    # The time zone in which the form was rendered. The browser's may differ by submission.
    time_zone = TimeZoneField(label=_("Time zone"))
    publish_at = forms.CharField(
        label=_("Publish at"), required=False, widget=forms.TextInput({"type": "datetime-local"})
    )
    note = forms.CharField(
        label=_("Comment"),
        help_text=_("It goes with a request for review, a return or an approval."),
        required=False,
        max_length=MAX_NOTE_LENGTH,
        widget=forms.Textarea({"rows": 2}),
    )
    # The localStorage key under which backup.js keeps this input until it is saved.
    backup_key = forms.CharField(required=False, max_length=200, widget=forms.HiddenInput)
    version = forms.IntegerField(widget=forms.HiddenInput)
    revision = forms.IntegerField(required=False, widget=forms.HiddenInput)
    # After an edit conflict, the newer version that the user chose to overwrite.
    replaces = forms.IntegerField(required=False)

    def __init__(self, data: Any = None, *, article: Article | None) -> None:
        self.article = article
        self.saved = False
        super().__init__(data, initial=get_initial_values(article))
        self.fields["version"].required = article is not None
        is_selectable = Q(is_active=True) | Q(pk__in=self.initial["destinations"])
        destinations = cast("forms.ModelChoiceField[Destination]", self.fields["destinations"])
        destinations.queryset = Destination.objects.filter(is_selectable)

    def clean(self) -> None:
        """Clear a cover that does not exist, because the page can neither show nor remove it."""
        if self.has_error("cover"):
            self.update_hidden_fields(cover="")

    def clean_publish_at(self) -> datetime | None:
        """Return the time for `timing`. "later" requires a future time in `time_zone`."""
        text, time_zone = self.cleaned_data["publish_at"], self.cleaned_data.get("time_zone")
        stored_time = self.article.publish_at if self.article else None
        if self.cleaned_data.get("timing") != Timing.LATER or not time_zone:
            # A stored time in the past already means now. Clearing it would count as an edit.
            return stored_time if get_timing(self.article) == Timing.NOW else None
        # Parsing an unchanged value would lose its seconds and, at a DST transition, its fold.
        if stored_time and text == stored_time.astimezone(time_zone).strftime(
            DATETIME_INPUT_FORMAT
        ):
            publish_at = stored_time
        else:
            publish_at = parse_local_datetime(text, time_zone)
        is_applied = publish_at != stored_time or self.data.get("intent") == "approve"
        if is_applied and publish_at < timezone.now():
            raise ValidationError(_("This time has passed. Set a later one, or publish now."))
        if publish_at.year > timezone.now().year + MAX_SCHEDULE_YEARS:
            raise ValidationError(_("This time is too far ahead. Check the year."))
        return publish_at

    def clean_tags(self) -> list[str]:
        """Keep the stored tags if the input is unchanged. A tag from the API may have a comma."""
        if self.article and self.data.get("tags") == ", ".join(self.article.tags):
            return list(self.article.tags)
        return list(self.cleaned_data["tags"])

    def clean_note(self) -> str:
        if self.data.get("intent") == "return" and not self.cleaned_data["note"]:
            raise ValidationError(_("Tell the author what to change."))
        return str(self.cleaned_data["note"])

    @property
    def changes(self) -> ArticleChanges:
        """The cleaned values of the article's own fields."""
        return cast(
            ArticleChanges,
            {name: self.cleaned_data[name] for name in ArticleChanges.__annotations__},
        )

    @property
    def cover_image(self) -> Image | None:
        """The submitted cover if the form is bound, or else the stored one."""
        if self.is_bound:
            return self.cleaned_data.get("cover")
        return self.article.cover if self.article else None

    @property
    def error_lines(self) -> list[str]:
        """All error messages. A field's error starts with the field's label."""
        field_lines = [f"{field.label}: {error}" for field in self for error in field.errors]
        return [*map(str, self.non_field_errors()), *field_lines]

    def update_hidden_fields(self, **values: object) -> None:
        """Replace `values` in the bound data, in case the form is rendered again."""
        self.data = self.data.copy()  # type: ignore[attr-defined]
        for name, value in values.items():
            self.data[name] = str(value)


def parse_local_datetime(text: str, time_zone: ZoneInfo) -> datetime:
    """Parse `text` in `time_zone`, or raise ValidationError unless it has a date and a time."""
    # A browser submits an incomplete value as an empty string. Django reads a date as midnight.
    if ":" not in text:
        raise ValidationError(_("Enter both a date and a time."))
    with timezone.override(time_zone):
        return cast(datetime, forms.DateTimeField().clean(text))


def get_timing(article: Article | None) -> Timing:
    """Return LATER if `article` has a `publish_at` in the future, or else NOW."""
    is_future = article and article.publish_at and article.publish_at > timezone.now()
    return Timing.LATER if is_future else Timing.NOW


def get_initial_values(article: Article | None) -> dict[str, Any]:
    """Return the initial data for `article`. A new one preselects the only active destination."""
    initial = {"time_zone": timezone.get_current_timezone_name(), "timing": get_timing(article)}
    if article is None:
        active_ids = list(Destination.objects.filter(is_active=True).values_list("pk", flat=True))
        destination_ids = active_ids if len(active_ids) == 1 else []
        return initial | {"destinations": destination_ids, "version": NEW_ARTICLE_VERSION}
    return {
        **initial,
        **article.text,
        "destinations": list(article.destinations.values_list("pk", flat=True)),
        "publish_at": article.publish_at
        and timezone.localtime(article.publish_at).strftime(DATETIME_INPUT_FORMAT),
        "version": article.version,
        "revision": article.revision,
    }
