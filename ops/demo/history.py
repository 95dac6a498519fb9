"""Persists the receiver's requests and posts and the mailbox's messages between runs."""

import json
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from ops.demo.directory import write_private_json
from ops.demo.servers.http import FakeHttpServer, Post, RecordedRequest
from ops.demo.servers.smtp import ReceivedEmail, SmtpSink

# Latin-1 maps each byte to one character, so any binary body round-trips through JSON.
BODY_ENCODING = "latin-1"


class HistoryFile:
    """A JSON file at `path`. `RecordedRequest.response_name` is stored under the key `cue`."""

    def __init__(self, path: Path, receiver: FakeHttpServer, mailbox: SmtpSink) -> None:
        self._path, self._receiver, self._mailbox = path, receiver, mailbox
        self._saved_counts = self._count_records()

    def load(self) -> None:
        """Append the stored records, if any, to the receiver and the mailbox."""
        if not self._path.exists():
            return
        content = json.loads(self._path.read_text())
        self._receiver.posts += [Post(**row) for row in content["posts"]]
        for row in content["requests"]:
            row["response_name"] = row.pop("cue")
            row["body"] = row["body"].encode(BODY_ENCODING)
            row["received_at"] = datetime.fromisoformat(row["received_at"])
            self._receiver.request_log.append(RecordedRequest(**row))
        for row in content["messages"]:
            row["raw"] = row["raw"].encode(BODY_ENCODING)
            row["received_at"] = datetime.fromisoformat(row["received_at"])
            self._mailbox.messages.append(ReceivedEmail(**row))
        self._saved_counts = self._count_records()

    def save(self) -> None:
        """Rewrite the file if the record counts have changed since the last load or save."""
        counts = self._count_records()
        if counts == self._saved_counts:
            return
        requests = [
            {
                "method": request.method,
                "path": request.path,
                "query": dict(request.query),
                "headers": dict(request.headers),
                "body": request.body.decode(BODY_ENCODING),
                "cue": request.response_name,
                "accepted": request.accepted,
                "received_at": request.received_at.isoformat(),
            }
            for request in self._receiver.request_log
        ]
        messages = [
            asdict(email)
            | {"raw": email.raw.decode(BODY_ENCODING), "received_at": email.received_at.isoformat()}
            for email in self._mailbox.messages
        ]
        posts = [asdict(post) for post in self._receiver.posts]
        write_private_json(self._path, {"posts": posts, "requests": requests, "messages": messages})
        self._saved_counts = counts

    def _count_records(self) -> tuple[int, int, int]:
        return (
            len(self._receiver.request_log),
            len(self._receiver.accepted_requests),
            len(self._mailbox.messages),
        )
