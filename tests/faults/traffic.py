"""Generates the run's load: CRM events through Kafka, and staff actions through the API."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.faults.receivers import get_publish_key
from tests.faults.workload import MAX_BATCH_SIZE

BATCHES_PER_SECOND = 5
EXTRA_BATCH_SIZE = 5
# An earlier attempt of a retried approval may have succeeded, and its publication be in doubt.
ALREADY_APPROVED_STATUSES = (403, 409)


class TrafficGenerator:
    """Releases the input one slice at a time, so that every fault hits work in progress."""

    def __init__(self, kafka_client, staff, workload, approval_count):
        self._kafka_client = kafka_client
        self._staff = staff
        self._workload = workload
        self._records = list(workload.records)
        self._approval_indexes = range(approval_count)
        self._producer_executor = ThreadPoolExecutor(1)
        self._staff_executor = ThreadPoolExecutor(1)
        self._pending_slices = []  # A list of futures for each slice.
        self._producer_future = None

    def start_slice(self, index, slice_count, seconds):
        """Send slice `index` of `slice_count` in the background, evenly over `seconds`.

        First block until at most one earlier slice is pending.
        """
        self.wait_for_slices(max_pending=1)
        records = get_slice(self._records, index, slice_count)
        size = min(MAX_BATCH_SIZE, len(records) // int(seconds * BATCHES_PER_SECOND) + 1)
        batches = [records[start : start + size] for start in range(0, len(records), size)]
        approval_indexes = get_slice(self._approval_indexes, index, slice_count)
        now = time.monotonic()
        futures = [
            self._submit_batches(batches, seconds),
            self._staff_executor.submit(
                call_at_fixed_rate, self._staff.approve_article, approval_indexes, now, seconds
            ),
            self._staff_executor.submit(self._staff.resolve_blocked_publications),
        ]
        self._pending_slices.append(futures)

    def add_events_if_idle(self):
        """Produce extra events for one second, if all submitted events have been produced."""
        if self._producer_future.done():
            batches = [
                [self._workload.add_event() for _ in range(EXTRA_BATCH_SIZE)]
                for _ in range(BATCHES_PER_SECOND)
            ]
            self._pending_slices[-1].append(self._submit_batches(batches, seconds=1))

    def wait_for_slices(self, max_pending=0):
        """Block until at most `max_pending` slices are pending, and raise any error of the rest."""
        while len(self._pending_slices) > max_pending:
            for future in self._pending_slices.pop(0):
                future.result()

    def close(self):
        for executor in (self._producer_executor, self._staff_executor):
            executor.shutdown(wait=False, cancel_futures=True)
        self._kafka_client.close_producer()

    def _submit_batches(self, batches, seconds):
        produce = self._kafka_client.produce_records
        self._producer_future = self._producer_executor.submit(
            call_at_fixed_rate, produce, batches, time.monotonic(), seconds
        )
        return self._producer_future


class StaffSimulator:
    """Acts as the staff users through the API. The constructor creates a destination per site."""

    def __init__(self, stack, random):
        self._stack = stack
        self._random = random
        self._unrevised_article_ids = []
        self._reviewed_attempts = set()  # (publication_id, attempt)
        self.approved = set()  # (article_id, revision, destination_id)
        self.retry_counts = Counter()  # By publish key.
        self.sites_by_destination_id = {}
        for name, server in stack.receivers.sites.items():
            fields = stack.receivers.build_destination_fields(name)
            destination = self.call_api(
                "manager", "POST", "destinations/", fields, idempotency_key=name
            )
            self.sites_by_destination_id[destination["id"]] = server

    def approve_article(self, index):
        """Approve a new article or, for every tenth `index`, a revision of a published one.

        Every seventh approval is sent twice, as by a double click.
        """
        article = self.revise_oldest_article(index) if index % 10 == 9 else None
        article = article or self.create_article(f"A{index:06}")
        article_id, revision = article["id"], article["revision"]
        for _ in range(2 if index % 7 == 0 else 1):
            self.call_api(
                "editor",
                "POST",
                f"articles/{article_id}/approve/",
                {"revision": revision},
                allowed_statuses=ALREADY_APPROVED_STATUSES,
            )
        for destination_id in article["destinations"]:
            self.approved.add((article_id, revision, destination_id))

    def create_article(self, number):
        destination_ids = self._random.sample(
            sorted(self.sites_by_destination_id), self._random.randint(1, 2)
        )
        body = {
            "title": f"Article {number}",
            "body": "<p>News</p>",
            "destinations": destination_ids,
        }
        article = self.call_api("editor", "POST", "articles/", body, idempotency_key=number)
        self._unrevised_article_ids.append(article["id"])
        return article

    def revise_oldest_article(self, index):
        """Edit and return the oldest unrevised article, or None if it is not fully published."""
        path = f"articles/{self._unrevised_article_ids.pop(0)}/"
        publications = self.call_api("editor", "GET", path)["publications"]
        if {publication["publish_state"] for publication in publications} != {"published"}:
            return None
        return self.call_api("editor", "PATCH", path, {"body": f"<p>Update {index}</p>"})

    def resolve_blocked_publications(self):
        """As the senior editor, resume paused destinations and review new unknown publications."""
        for destination in self.call_api("senior", "GET", "destinations/")["results"]:
            if destination["pause"]:
                self.call_api("senior", "POST", f"destinations/{destination['id']}/resume/", {})
        page = self.call_api("senior", "GET", "publications/?publish_state=unknown")
        for publication in page["results"]:
            attempt_key = publication["id"], publication["attempt"]
            if not publication["due_at"] and attempt_key not in self._reviewed_attempts:
                self._reviewed_attempts.add(attempt_key)
                self.review_publication(publication)

    def review_publication(self, publication):
        """At random: retry `publication`, resolve it from the site's log, or leave it unknown."""
        publish_key = publication["publish_key"]
        site = self.sites_by_destination_id[publication["destination"]]
        is_live = publish_key in map(get_publish_key, site.accepted_requests)
        verified_decision = "confirm_published" if is_live else "abandon"
        if decision := self._random.choice(["retry", verified_decision, None]):
            if decision == "retry":
                self.retry_counts[publish_key] += 1
            path = f"publications/{publication['id']}/{decision}/"
            body = {"attempt": publication["attempt"]}
            self.call_api("senior", "POST", path, body, allowed_statuses=[409])

    def call_api(self, username, method, path, body=None, **options):
        authorization = f"Token {self._stack.staff_tokens[username]}"
        return self._stack.api_client.send_request(authorization, method, path, body, **options)


def get_slice(items, index, slice_count):
    """Return part `index` of `items` divided into `slice_count` equal parts."""
    return items[len(items) * index // slice_count : len(items) * (index + 1) // slice_count]


def call_at_fixed_rate(function, items, start_time, seconds):
    """Call `function` with each of `items`, evenly over `seconds` from monotonic `start_time`."""
    for index, item in enumerate(items):
        time.sleep(max(0, start_time + seconds * index / len(items) - time.monotonic()))
        function(item)
