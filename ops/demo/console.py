from rich.console import Console

# soft_wrap inserts no line breaks, so long URLs remain clickable.
console = Console(highlight=False, markup=False, soft_wrap=True)


def print_progress(message: str) -> None:
    console.print(message, style="dim")


def print_warning(message: str) -> None:
    console.print(message, style="yellow")
