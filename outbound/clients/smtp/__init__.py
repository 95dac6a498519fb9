"""An SMTP client: server URLs, a connection pool, reply classification and a MIME writer."""
