"""The sources of records: Kafka and files."""
