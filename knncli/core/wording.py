"""Small pieces of English that messages share."""

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def shortened(text: str, width: int = 40) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def quoted(text: str) -> str:
    return f"'{shortened(text)}'"


def listed(items: Iterable[str], most: int = 6, total: int = 0) -> str:
    """Give the `total` where `items` are only the first few."""
    names = list(items)
    rest = (total or len(names)) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")
