"""A script's text, with a reading position."""

import re
import unicodedata

from ...errors import InputError

Span = tuple[int, int]
"""Start and end, as character offsets into the script."""

NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?"
STEP_END = r"[,;\n#]|//|\Z"
WORD_END = r"(?![a-z])"
_LARGEST_SEED = 2**64 - 1
_PLAIN = {"\u2212": "-", "、": ",", "。": ".", "º": "°"} | dict.fromkeys("\n\r\v\f\x85\u2028\u2029", "\n")
_SPACES = re.compile(" *")


class ScriptError(InputError):
    """A mistake in a script; `span` says where."""

    def __init__(self, message: str, span: Span = (0, 0)) -> None:
        super().__init__(message)
        self.span = span


class Scanner:
    """Reads a script by patterns. They match a lower-case copy, so prompts and offsets stay as the user typed them."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.plain = text.translate({ord(character): _plain(character) for character in set(text)})
        self.position = 0

    def take(self, pattern: str) -> re.Match[str] | None:
        """Move past `pattern` if it comes next, spaces aside."""
        if match := self.sees(pattern):
            self.position = match.end()
        return match

    def take_word(self, pattern: str) -> re.Match[str] | None:
        """Move past `pattern` if it comes next, and is not the beginning of a longer word."""
        return self.take(f"(?:{pattern}){WORD_END}")

    def take_seed(self) -> int | None:
        seed = self.take(rf"seed *(?:[=:] *)?([-+]?{NUMBER})")
        return self.whole(seed, 0, _LARGEST_SEED, "a seed") if seed else None

    def whole(self, match: re.Match[str], low: int, high: int, name: str) -> int:
        """The first group of a match, as a whole number within bounds."""
        digits = re.fullmatch(r"([0-9]{1,20})(?:\.0*)?", match[1])
        if not digits or not low <= int(digits[1]) <= high:
            raise self.error(match.span(1), f"{name} is a whole number from {low} to {high:,}.")
        return int(digits[1])

    def sees(self, pattern: str) -> re.Match[str] | None:
        """Match `pattern` against what comes next, spaces aside, without moving past it."""
        return re.compile(pattern).match(self.plain, self.next_word())

    def next_word(self) -> int:
        """The offset of the next character that is not a space."""
        spaces = _SPACES.match(self.plain, self.position)
        return spaces.end() if spaces else self.position

    def until(self, pattern: str) -> Span:
        """From the next word up to `pattern` or the script's end, without trailing spaces."""
        start = self.next_word()
        stop = re.compile(pattern).search(self.plain, start)
        return start, start + len(self.plain[start : stop.start() if stop else None].rstrip())

    def error(self, span: Span | int, problem: str) -> ScriptError:
        """Make an error that names the line and quotes the text at fault: a span, or all read since a position."""
        start, end = (span, self.position) if isinstance(span, int) else span
        line = len((self.text[:start] + ".").splitlines())
        quote = self.text[start:end] if end - start <= 40 else self.text[start : start + 40] + "..."
        return ScriptError(f"Script line {line}, at {quote!r}: {problem}", (start, end))


def _plain(character: str) -> str:
    """Replace a full-width form, a typographic dash or an invisible mark with the ASCII character that it means."""
    category = unicodedata.category(character)
    if character in _PLAIN:
        return _PLAIN[character]
    if character.isspace() or category == "Cf":
        return " "
    if category == "Pd":
        return "-"
    folded = unicodedata.normalize("NFKC", character).lower()
    return folded if len(folded) == 1 else character
