"""Users' text, made safe to show."""

import re

# Control characters, and the marks that reorder the text around them.
_UNSAFE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def _spelled_out(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()


def harmless(text: str) -> str:
    """With terminal escapes spelled out. Tabs and line breaks stay."""
    return text if text.isprintable() else re.sub(_UNSAFE, _spelled_out, text)


def one_line(text: str) -> str:
    """As `harmless`, with tabs and line breaks turned into spaces."""
    return text if text.isprintable() else harmless(re.sub(r"[\t\r\n]+", " ", text))
