"""The backend for Django's own mail, such as password resets and alerts."""

from django.core.mail.backends import smtp

from outbound.hosts import is_loopback


class EmailBackend(smtp.EmailBackend):
    """Uses STARTTLS whenever a remote server offers it, as `SmtpPool` does."""

    def open(self) -> bool | None:
        opened = super().open()
        is_plain = not (self.use_tls or self.use_ssl or is_loopback(self.host))
        if opened and is_plain and (connection := self.connection):
            connection.ehlo_or_helo_if_needed()
            if connection.has_extn("starttls"):
                connection.starttls(context=self.ssl_context)
        return opened
