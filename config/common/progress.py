"""The progress bar of long-running commands."""

from rich.console import Console
from rich.progress import Progress


def create_progress_bar() -> Progress:
    """Return a progress bar that renders on stderr, and only on a terminal, to keep pipes clean."""
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)
