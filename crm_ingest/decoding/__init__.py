"""Decodes a record's bytes into an event or a contact update. No I/O."""
