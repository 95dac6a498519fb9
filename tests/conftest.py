"""Fixtures available to every test. They are defined in `tests/support/`.

If a required program is not installed, its tests are skipped, or fail under CI=true.
`random`, factory-boy and Hypothesis are seeded. Other threads and processes see only committed
rows, so a test that starts any must use `transactional_db`.

PostgreSQL
    `db` and `transactional_db` use `postgres`, the session's server: `.stop(immediate=True)`,
    `.start()`, `.restart()`, `.create_database(name)`. It is restarted after a test that stops
    it. `database_url` is the URL of the test database.

Kafka
    `kafka` is the session's broker, and sets KAFKA_BOOTSTRAP_SERVERS: `.bootstrap_servers`,
    `.create_topics(*names, partitions=1)`. `create_topic()` creates a uniquely named topic, and
    `make_unique_name("group")` returns a unique name. `start_kafka(listeners=..., properties=...)`
    starts a separate, empty broker, for a test that stops it or needs fixed topic names.
    `tests.support.kafka` has `produce_records`, `read_records` and `get_committed_offset`.

HTTP
    `receiver` is a `FakeHttpServer`: `.webhook_url`, `.lookup_url`, `.request_log`, `.lookup_log`,
    `.accepted_requests`, `.posts` and `.site.drops_duplicates`. Script it with
    `ops.demo.servers.http_responses`:

        receiver.responses.enqueue(http_responses.reject_request("Too long"))
        receiver.responses.set_default(http_responses.hold_response(), when=lambda request: ...)
        wait_until(lambda: receiver.held_count)
        receiver.release_responses()
        receiver.lookup_responses.enqueue(http_responses.respond_with(500, {"error": "down"}))
        url = receiver.add_route("/sms", lambda request: FakeResponse(201, {"id": 1}))

SMTP
    `mailbox` is a `FakeSmtpServer`, and sets EMAIL_URL: `.messages`, `.get_messages_to(address)`,
    `.connection_count`, `.held_count`, `.release_responses()`, `.stop()` and `.start()`. A message
    has `.recipients`, `.subject`, `.text`, `.html` and `.message`. Script it with
    `tests.support.fakes.smtp_responses`:

        mailbox.responses.enqueue(smtp_responses.respond_with("550 5.1.1 No user", stage="RCPT"))
        mailbox.responses.set_default(smtp_responses.respond_after(0.05), when=lambda address: ...)

TLS
    `certificate` has `.server` (an SSLContext), `.ca_file` and `.pem_file`; `trusted_certificate`
    also sets SSL_CERT_FILE. Both fake servers accept `tls=certificate.server`, and
    `FakeSmtpServer` also accepts `starttls=` and `login=(username, password)`.

Processes
    `processes` runs real subprocesses against the test database and this test's mailbox and broker.
    `.run_command("dispatch", "--until-idle")` blocks; `.start_command("dispatch")`,
    `.start_celery()` and `.start_web()` do not. Keyword arguments and `.env` set environment
    variables. Each returns a `Process`: `.output`, `.returncode`, `.is_running`, `.send_signal()`,
    `.stop()`, `.kill()`, and `.url` for the web server.

Browser
    `page` is a Playwright page in the system's Chromium, and `new_page(locale="ru-RU")` opens
    another with separate cookies. Use them with `live_server`; `log_in(page, user)` sets the
    session cookie. The ORM and `asyncio.run` remain usable in these tests.

Polling
    `wait_until(condition, timeout=30)` returns the first truthy value of `condition()`. It is both
    a fixture and a function in `tests.support.waiting`.
"""

pytest_plugins = [
    "tests.support.waiting",
    "tests.support.browser",
    "tests.support.kafka",
    "tests.support.network",
    "tests.support.postgres",
    "tests.support.processes",
    "tests.support.servers",
    "tests.support.seeds",
]
