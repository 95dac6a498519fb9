"""Response serializers for publications and attempts."""

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from config.common.reasons import format_reason_in_english
from publishing.actions.decisions import DECISIONS, get_available_decisions
from publishing.api.base import NoteSerializer
from publishing.models import Attempt, Publication

DECISION_CHOICES = [(name, decision.label) for name, decision in DECISIONS.items()]


class PublicationSerializer(serializers.ModelSerializer[Publication]):
    article = serializers.IntegerField(source="placement.article_id")
    destination = serializers.IntegerField(source="placement.destination_id")
    revision = serializers.IntegerField(source="revision.number")
    reason = serializers.CharField(source="explanation")
    url = serializers.CharField(source="placement.remote_url", help_text="The post, if known.")
    in_doubt = serializers.BooleanField(source="placement.in_doubt")
    possible_duplicate = serializers.BooleanField(source="placement.possible_duplicate")
    decisions = serializers.SerializerMethodField(help_text="What you may decide about it now.")

    class Meta:
        model = Publication
        fields = (
            *("id", "article", "destination", "revision", "publish_state", "publish_key"),
            *("attempt", "reason", "problem", "witness", "finding", "looked_up_at", "url"),
            *("in_doubt", "possible_duplicate", "scheduled_for", "due_at", "changed_at"),
            "decisions",
        )

    @extend_schema_field(serializers.ListField(child=serializers.ChoiceField(DECISION_CHOICES)))
    def get_decisions(self, publication: Publication) -> list[str]:
        decisions = get_available_decisions(publication, self.context["request"].user)
        return [decision.name for decision in decisions]


class AttemptSerializer(serializers.ModelSerializer[Attempt]):
    reason = serializers.SerializerMethodField()

    class Meta:
        model = Attempt
        fields = (
            *("number", "step", "cause", "started_at", "finished_at"),
            *("result", "reason", "message", "reply"),
        )

    def get_reason(self, attempt: Attempt) -> str:
        return format_reason_in_english(attempt.reason)


class DecisionSerializer(NoteSerializer):
    """A decision about one attempt of a publication."""

    attempt = serializers.IntegerField(help_text="The attempt that you have seen.")


class QuestionSerializer(DecisionSerializer):
    """A request for a senior editor's decision."""

    note = serializers.CharField(help_text="What the senior editors should know.")


class DecisionWithLinkSerializer(DecisionSerializer):
    """A decision that may include the URL of the post."""

    url = serializers.CharField(default="", allow_blank=True, help_text="Where the post is.")
