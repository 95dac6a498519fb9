import smtplib
import ssl
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage

import pytest
from playwright.sync_api import expect

from ops.demo.servers.ports import HOST
from tests.support.fakes import smtp_responses
from tests.support.fakes.smtp import FakeSmtpServer


def open_connection(mailbox):
    return smtplib.SMTP(HOST, mailbox.port, local_hostname="test", timeout=30)


def build_message(to="anna@example.com"):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "vestnik@example.com", to, "Бронь"
    message.set_content("Оплачена")
    message.add_alternative("<p>Оплачена</p><script>document.body.remove()</script>", "html")
    return message


def send_email(mailbox, to="anna@example.com"):
    with open_connection(mailbox) as client:
        client.login("anyone", "anything")
        client.send_message(build_message(to))


def test_restart_preserves_messages(mailbox):
    send_email(mailbox)
    mailbox.stop()
    with pytest.raises(ConnectionRefusedError):
        send_email(mailbox)
    mailbox.start()
    send_email(mailbox, "oleg@example.com")

    [mail] = mailbox.get_messages_to("anna@example.com")
    assert (mail.subject, mail.text) == ("Бронь", "Оплачена\n")
    assert (len(mailbox.messages), mailbox.connection_count) == (2, 2)


@pytest.mark.parametrize(
    ("scripted", "error", "stored_count"),
    [
        (
            smtp_responses.respond_with("535 5.7.8 No", stage="AUTH"),
            smtplib.SMTPAuthenticationError,
            0,
        ),
        (smtp_responses.respond_with("550 5.7.1 No", stage="MAIL"), smtplib.SMTPSenderRefused, 0),
        (
            smtp_responses.respond_with("550 5.1.1 No", stage="RCPT"),
            smtplib.SMTPRecipientsRefused,
            0,
        ),
        (smtp_responses.respond_with("451 4.3.0 Later", stage="DATA"), smtplib.SMTPDataError, 0),
        (smtp_responses.drop_connection(stage="BODY"), smtplib.SMTPServerDisconnected, 0),
        (smtp_responses.accept_then_disconnect(), smtplib.SMTPServerDisconnected, 1),
    ],
)
def test_scripted_failure_stages(mailbox, scripted, error, stored_count):
    mailbox.responses.set_default(scripted)
    with pytest.raises(error):
        send_email(mailbox)

    assert len(mailbox.messages) == stored_count


@pytest.mark.parametrize(
    "scripted",
    [
        smtp_responses.accept_without_response(),
        smtp_responses.stream_slowly(),
        smtp_responses.hold_response(),
    ],
)
def test_accept_without_acknowledgement(mailbox, wait_until, scripted):
    mailbox.responses.enqueue(scripted)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(send_email, mailbox)
        wait_until(lambda: mailbox.messages)
        mailbox.stop()

    assert isinstance(future.exception(), smtplib.SMTPServerDisconnected)


def test_hold_matches_recipient(mailbox, wait_until):
    mailbox.responses.enqueue(
        smtp_responses.hold_response(stage="RCPT"),
        when=lambda address: address == "oleg@example.com",
    )
    with ThreadPoolExecutor() as pool:
        future = pool.submit(send_email, mailbox, "oleg@example.com")
        wait_until(lambda: mailbox.held_count)
        send_email(mailbox)
        mailbox.release_responses()

    future.result()
    assert [mail.recipients[0][:4] for mail in mailbox.messages] == ["anna", "oleg"]


@pytest.mark.parametrize("mode", ["tls", "starttls"])
def test_tls_and_login_required(trusted_certificate, mode):
    client_context = ssl.create_default_context()
    with FakeSmtpServer(
        **{mode: trusted_certificate.server}, login=("vestnik", "right")
    ) as mailbox:
        if mode == "tls":
            client = smtplib.SMTP_SSL(
                HOST, mailbox.port, local_hostname="test", context=client_context
            )
        else:
            client = open_connection(mailbox)
            client.starttls(context=client_context)
        with client:
            with pytest.raises(smtplib.SMTPSenderRefused):
                client.send_message(build_message())
            with pytest.raises(smtplib.SMTPAuthenticationError):
                client.login("vestnik", "wrong")
            client.login("vestnik", "right")
            client.send_message(build_message())

    assert [mail.encrypted for mail in mailbox.messages] == [True]


def test_preview_blocks_scripts(mailbox, page):
    send_email(mailbox)
    page.goto(mailbox.web_url)
    page.get_by_role("link", name="Бронь").click()

    expect(page.frame_locator("iframe").locator("p")).to_have_text("Оплачена")
