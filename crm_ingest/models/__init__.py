from crm_ingest.models.checkpoint import Checkpoint
from crm_ingest.models.dead_letter import DeadLetter, DeadLetterQuerySet
from crm_ingest.models.receipt import EventKey, Receipt, ReceiptKey

__all__ = ["Checkpoint", "DeadLetter", "DeadLetterQuerySet", "EventKey", "Receipt", "ReceiptKey"]
