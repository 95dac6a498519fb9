import sys
from argparse import ArgumentParser
from collections import Counter
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db.models import Count
from django.utils import translation
from django.utils.timesince import timesince

from config.common.progress import create_progress_bar
from config.common.reasons import format_reason_in_english
from crm_ingest.dead_letters import DeadLetterSummary, dismiss_dead_letters, summarize_dead_letters
from crm_ingest.models import DeadLetter, DeadLetterQuerySet
from crm_ingest.replay import replay_dead_letters


class Command(BaseCommand):
    help = "Replays or dismisses the waiting dead letters: all, or those that match."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "ids", nargs="*", type=int, metavar="ID", help="only these, even if dismissed"
        )
        parser.add_argument("--code", choices=DeadLetter.Code.values)
        parser.add_argument("--topic")
        parser.add_argument(
            "--cause", metavar="TEXT", help="only those whose cause holds this text"
        )
        parser.add_argument("--dismiss", action="store_true", help="dismiss them instead")
        parser.add_argument(
            "--dry-run", action="store_true", help="list them by cause, and change nothing"
        )
        parser.add_argument(
            "--no-input", "--noinput", action="store_true", help="do not ask on a terminal"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        dead_letters = select_dead_letters(options)
        if (summary := summarize_dead_letters(dead_letters)) is None:
            self.stdout.write("No dead letter matches.")
            return
        self.print_summary(dead_letters, summary)
        if options["dry_run"]:
            return

        if options["dismiss"]:
            require_confirmation("Nobody will be told of them. Dismiss?", options["no_input"])
            self.stdout.write(f"Dismissed: {dismiss_dead_letters(dead_letters, None)}")
            return

        require_confirmation("People will be told now, however old. Replay?", options["no_input"])
        outcome_counts: Counter[str] = Counter()
        with create_progress_bar() as progress_bar:
            task = progress_bar.add_task("Replaying", total=summary.row_count)
            for batch_counts in replay_dead_letters(dead_letters, None):
                outcome_counts += batch_counts
                progress_bar.advance(task, batch_counts.total())
        self.stdout.write(f"Replayed: {outcome_counts.total()}")
        for name, count in sorted(outcome_counts.items()):
            self.stdout.write(f"  {name}: {count}")

    def print_summary(self, dead_letters: DeadLetterQuerySet, summary: DeadLetterSummary) -> None:
        """Print the count and the age of `dead_letters`, then their count by cause."""
        with translation.override("en"):
            ages = f"{timesince(summary.newest)} to {timesince(summary.oldest)}"
        ages = ages.replace("\xa0", " ")
        self.stdout.write(f"Dead letters: {summary.row_count}. Their events are {ages} old.")
        groups = dead_letters.values_list("code", "cause").annotate(count=Count("pk"))
        for code, cause, count in groups.order_by("-count"):
            self.stdout.write(f"  {count} {code}: {format_reason_in_english(cause)}")


def select_dead_letters(options: dict[str, Any]) -> DeadLetterQuerySet:
    """Return the dead letters that match `options`. A dismissed one is selected only by id."""
    if options["ids"]:
        dead_letters = DeadLetter.objects.filter(pk__in=options["ids"]).filter_replayable()
    else:
        dead_letters = DeadLetter.objects.filter_waiting()
    if options["code"]:
        dead_letters = dead_letters.filter(code=options["code"])
    if options["topic"]:
        dead_letters = dead_letters.filter(topic=options["topic"])
    if options["cause"]:
        dead_letters = dead_letters.filter_by_cause_text(options["cause"])
    return dead_letters


def require_confirmation(question: str, no_input: bool) -> None:
    """Raise CommandError unless the user answers yes. With `no_input` or no terminal, don't ask."""
    if no_input or not sys.stdin.isatty():
        return
    if input(f"{question} [y/N] ").lower() not in ("y", "yes"):
        raise CommandError("Nothing was changed.")
