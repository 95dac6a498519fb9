"""Protocol clients for SMTP, Telegram and Kafka. They do not use the database."""
