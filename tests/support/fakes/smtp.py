"""The demo's SMTP sink, extended with TLS, authentication and scripted responses."""

# ruff: noqa: N802 (aiosmtpd's hook names contain upper-case SMTP commands)

from aiosmtpd.smtp import MISSING, AuthResult

from ops.demo.servers.scripting import Gate, ResponseQueue
from ops.demo.servers.smtp import ReceivedEmail, SmtpConnection, SmtpSink


class ScriptedConnection(SmtpConnection):
    async def smtp_DATA(self, arg):
        """Run the BODY stage, for which aiosmtpd has no hook."""
        recipient = "".join(self.envelope.rcpt_tos[:1]) if self.envelope else ""
        reply = await self.event_handler.run_stage(self, "BODY", recipient)
        if reply is MISSING:
            await super().smtp_DATA(arg)
        else:
            await self.push(reply)


class FakeSmtpServer(SmtpSink):
    """`tls` enables implicit TLS. `starttls` and `login`, if given, are required of every client.

    The `when` predicate of a response receives the recipient's address, which is empty before RCPT.
    """

    def __init__(self, *, port=None, web_port=None, tls=None, starttls=None, login=None):
        super().__init__(port=port, web_port=web_port)
        self.tls = tls
        self.starttls = starttls
        self.login = login
        self.connection_count = 0
        self.responses = ResponseQueue()
        self._gate = Gate()

    @property
    def held_count(self):
        return self._gate.held_count

    def release_responses(self):
        """Unblock the connections that `hold_response()` is blocking."""
        self._gate.release()

    def create_connection(self):
        self.connection_count += 1
        return ScriptedConnection(
            self,
            login_required=self.login is not None,
            authenticator=self.check_credentials,
            tls_context=self.starttls,
            require_starttls=True,
        )

    def check_credentials(self, connection, session, envelope, mechanism, auth_data):
        credentials = auth_data.login.decode(), auth_data.password.decode()
        return AuthResult(success=self.login in (None, credentials), handled=False)

    async def run_stage(self, connection, stage, recipient="", email=None):
        """Return the scripted reply for `stage`, or MISSING. Store `email` if it is accepted."""
        scripted = self.responses.pop_response(recipient, lambda response: response.stage == stage)
        if email and (scripted is None or scripted.accept):
            self.messages.append(email)
        if scripted is None:
            return MISSING
        return await scripted.respond(connection, self._gate) or MISSING

    async def handle_AUTH(self, connection, *_):
        return await self.run_stage(connection, "AUTH")

    async def handle_MAIL(self, connection, *_):
        return await self.run_stage(connection, "MAIL")

    async def handle_RCPT(self, connection, session, envelope, address, options):
        return await self.run_stage(connection, "RCPT", address)

    async def handle_DATA(self, connection, session, envelope):
        email = ReceivedEmail.from_envelope(connection, envelope)
        return await self.run_stage(connection, "DATA", email.recipients[0], email)
