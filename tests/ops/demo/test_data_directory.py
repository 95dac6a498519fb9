import json
import os
import socket
import stat

import pytest

from ops.demo import DemoError, stack
from ops.demo.directory import DataDirectory, DemoState
from ops.demo.environment import replace_environment
from ops.demo.history import HistoryFile
from ops.demo.servers.http import FakeHttpServer, RecordedRequest
from ops.demo.servers.ports import HOST
from ops.demo.servers.smtp import ReceivedEmail, SmtpSink


@pytest.fixture
def data_directory(tmp_path):
    with DataDirectory(tmp_path / "demo").lock() as data_directory:
        data_directory.clear()
        data_directory.postgres.mkdir()
        yield data_directory


def test_lock_rejects_foreign_directory(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")

    with pytest.raises(DemoError, match="holds other files"), DataDirectory(tmp_path).lock():
        pass

    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_state_requires_completed_run(data_directory):
    assert data_directory.load_state() is None
    data_directory.save_state(state := DemoState(passwords={"editor": "secret"}))
    assert data_directory.load_state() == state


def test_missing_state_file_raises(data_directory):
    data_directory.save_state(DemoState())
    (data_directory.path / "state.json").unlink()

    with pytest.raises(DemoError, match="--reset"):
        data_directory.load_state()


def test_clear_follows_cluster_symlink(data_directory, tmp_path):
    (target := tmp_path / "target").mkdir()
    data_directory.postgres.rmdir()
    data_directory.postgres.symlink_to(target)

    data_directory.clear()

    assert not target.exists()
    assert not data_directory.postgres.is_symlink()


def test_shared_settings_require_lock(data_directory):
    file = data_directory.path / "environment.json"
    with data_directory.share_settings({"SECRET_KEY": "secret"}):
        assert DataDirectory(data_directory.path).read_shared_settings() == {"SECRET_KEY": "secret"}
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        stale_content = file.read_text()
    file.write_text(stale_content)

    assert data_directory.read_shared_settings() == {}


def test_replace_environment_drops_settings(monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": "/bin", "CELERY_BROKER_URL": "redis://real"})

    replace_environment({"SITE_URL": "http://demo"})

    assert set(os.environ) == {"PATH", "PYTHONPATH", "SITE_URL", "DJANGO_SETTINGS_MODULE"}


def test_port_conflict_error(data_directory, monkeypatch):
    monkeypatch.setattr(stack, "PORT_RELEASE_TIMEOUT", 0)
    state = DemoState()
    port = state.ports["mailbox"]

    with socket.create_server((HOST, port)), pytest.raises(DemoError, match=f"{port}.*mailbox"):
        stack.DemoStack(data_directory, state)


def test_history_round_trip(tmp_path):
    def create_post(receiver, article):
        body = b'{"type": "", "data": {"article_id": %d, "key": "", "revision": 1, "title": ""}}'
        request = RecordedRequest("POST", "/site", {}, {"Idempotency-Key": "k"}, body % article)
        receiver.request_log.append(request)
        return receiver.site.handle_webhook(request).body["id"]

    receiver, mailbox = FakeHttpServer(), SmtpSink()
    history = HistoryFile(tmp_path / "ledgers.json", receiver, mailbox)
    create_post(receiver, 1)
    mailbox.messages.append(
        ReceivedEmail("a@example.com", ["b@example.com"], bytes(range(256)), False)
    )
    history.save()

    next_receiver, next_mailbox = FakeHttpServer(), SmtpSink()
    HistoryFile(tmp_path / "ledgers.json", next_receiver, next_mailbox).load()

    assert next_receiver.posts == receiver.posts
    assert next_receiver.request_log == receiver.request_log
    assert next_mailbox.messages == mailbox.messages
    assert create_post(next_receiver, 2) == 2


def test_released_file_formats(data_directory):
    """state.json and ledgers.json, as version 0.1.0 writes them, remain readable."""
    port_names = ["admin", "PostgreSQL", "Kafka", "receiver", "SMTP", "mailbox", "CRM"]
    ports = {name: 15000 + index for index, name in enumerate(port_names)}
    state = {"ports": ports, "secret_key": "s", "jwt_secret": "j", "passwords": {"editor": "p"}}
    timestamp = {"received_at": "2026-01-01T00:00:00+00:00"}
    post = {"id": 1, "url": "u", "path": "/site", "article_id": 7, "key": "k", "revision": 1}
    request = {"method": "POST", "path": "/site", "query": {}, "headers": {}, "body": "{}"}
    message = {"sender": "a@example.com", "recipients": [], "raw": "x", "encrypted": False}
    history = {
        "posts": [post | {"title": "Title", "data": {}}],
        "requests": [request | {"cue": "drip", "accepted": True} | timestamp],
        "messages": [message | timestamp],
    }
    (data_directory.path / "unfinished").unlink()
    (data_directory.path / "state.json").write_text(json.dumps(state))
    (data_directory.path / "ledgers.json").write_text(json.dumps(history))
    receiver, mailbox = FakeHttpServer(), SmtpSink()

    HistoryFile(data_directory.path / "ledgers.json", receiver, mailbox).load()

    assert data_directory.load_state().ports.keys() == DemoState().ports.keys()
    assert receiver.posts[0].title == "Title"
    assert receiver.request_log[0].response_name == "drip"
    assert mailbox.messages[0].raw == b"x"
