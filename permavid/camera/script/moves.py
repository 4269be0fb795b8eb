"""The grammar of a move, in the short form (`w-49-0.05`) and in words (`forward 2 and turn left 30 ease`)."""

import re
from difflib import get_close_matches
from itertools import product
from typing import Any

from ...limits import MAX_FRAMES
from ...strides import WAN_FPS
from .motions import AMOUNT_WORDS, LOOK_KEYS, TRAVEL_KEYS, Cut, CutAhead, Glide, GoBack, Key, Loop, Motion, Retrace
from .operating import Shake
from .source import NUMBER, STEP_END, WORD_END, Scanner, ScriptError, Span
from .steps import Move, Step

DEFAULT_METRES = 1.0
"""How far a move travels if the script names no distance."""
DEFAULT_DEGREES = 30.0
"""How far a move turns if the script names no angle."""
DEFAULT_ZOOM = 2.0
"""The factor of a zoom that names none."""
_LARGEST_AMOUNT = 1e6
"""The most metres or degrees in one move. More is surely a typing mistake."""
_STRONGEST_SHAKE = 20
"""The greatest strength of `handheld`, at which the picture is hardly watchable."""

_SECONDS = rf"s(?:ec(?:ond)?s?)?{WORD_END}"
_LENGTH_UNIT = rf"(?:frames?|{_SECONDS})"
_NO_LENGTH = rf"(?!{NUMBER} *{_LENGTH_UNIT})"
"""Keeps a number that counts frames or seconds from being read as an amount."""
_FRAME = rf"(?:(?:the +)?start|(?:frame *)?({NUMBER}))"
_OF_THE_MOVE = ("frames", "seconds", "seed", "smooth", "shake")
"""The fields that any move may have. All others belong to its kind of motion."""
_LOOK_LETTERS = {"l": "right", "j": "left", "i": "up", "k": "down"}
_KEY = "|".join([*LOOK_KEYS, *_LOOK_LETTERS, *TRAVEL_KEYS, "v"])
_SYNONYMS = {
    "forward": "(?:move |go |dolly )?forwards?|dolly in|push in",
    "back": "(?:move |go |dolly )?back(?:wards?)?|dolly out|pull out",
    "strafe": "(?:strafe|move|truck)",
    "rise": "rise|(?:move|crane) up",
    "lower": "lower|descend|sink|(?:move|crane) down",
    "turn": "(?:turn|pan|look)",
    "tilt": "(?:tilt|look)",
}
_DISTANCES = {"cm": 0.01, "m(?:et(?:re|er)s?)?": 1.0}
_ANGLES = {"°|deg(?:rees?)?": 1.0}
_ANGLE_AXES = ("turn", "tilt", "orbit", "roll")
_RIVALS = {"target": ("turn", "tilt", "orbit"), "lens": ("zoom",)}
"""Parts of a move that would undo each other."""
_OTHER_STEPS = ("zoom in", "zoom out", "lens", "look at", "hold", "go back to frame", "cut to frame", "loop")
_SWITCHES = ("smooth", "handheld")


class MoveReader:
    """Reads moves in order. The short form's length, speed and turning rate carry over to later short moves.

    `smooth` and `handheld` are no steps of their own, but switches that hold for the moves after them.
    """

    def __init__(self, frames: int) -> None:
        if not 2 <= frames <= MAX_FRAMES:
            raise ScriptError(f"The default length of a move must be 2 to {MAX_FRAMES:,} frames, not {frames}.")
        self.default_frames = self.key_frames = frames
        self.rates = {"travel": 0.1, "look": 1.0}
        self.switches: dict[str, Any] = {}
        self.rolled = False
        self.unused_shake: Span | None = None
        """Where a `handheld` stands that no move has followed yet."""

    def read_switch(self, source: Scanner) -> bool:
        """Read `smooth` or `handheld` if it comes next, and tell whether it did."""
        start = source.next_word()
        if smooth := source.take_word("smooth(?: +(on|off))?"):
            self.switches["smooth"] = smooth[1] != "off"
        elif shake := _read_shake(source):
            self.switches |= shake
            self.unused_shake = (start, source.position) if shake["shake"] else None
        return source.position > start

    def read(self, source: Scanner, previous: Step | None) -> Move:
        """Read the move that comes next. The `previous` step helps to say what is wrong if none does."""
        start = source.next_word()
        if source.take_word("cut +to"):
            return Move(_read_cut(source, start), 2, None, (start, source.position), rolled=self.rolled)
        if key := source.take_word(_KEY):
            motion = self._read_key(source, _LOOK_LETTERS.get(key[0], key[0]))
            own: dict[str, Any] = {"frames": self.key_frames, "seed": source.take_seed()}
        elif fields := _read_action(source):
            _read_modifiers(source, fields)
            own = {"frames": self.default_frames} | {name: fields.pop(name) for name in _OF_THE_MOVE if name in fields}
            self.rolled |= bool(fields.get("roll"))
            motion = Loop() if "loop" in fields else GoBack(**fields) if "frame" in fields else Glide(**fields)
        else:
            raise _unknown_move(source, previous)
        self.unused_shake = None
        return Move(motion, span=(start, source.position), rolled=self.rolled, **(self.switches | own))

    def _read_key(self, source: Scanner, name: str) -> Motion:
        """Read the numbers after a key of the short form."""
        kind = "travel" if name in TRAVEL_KEYS else "look"
        numbers = source.take(rf"- *({NUMBER})(?: *- *([-+]?{NUMBER}))?") or source.take(rf"([0-9]+) +({NUMBER})")
        if not numbers and kind == "look" and (angle := source.take(rf"({NUMBER})(?! *seed)")):
            ways = f"'turn {name} {angle[1]}' for degrees, or 'strafe {name} {angle[1]}' for metres"
            ways = ways if name in ("left", "right") else f"'tilt {name} {angle[1]}' for degrees"
            raise source.error(angle.span(), f"write {ways}. In the short form it is '{name}-FRAMES-DEGREES'.")
        if numbers:
            self.key_frames = _frame_count(source, numbers)
        if numbers and numbers[2]:
            self.rates[kind] = _amount(source, numbers, 2) if name != "v" else self.rates[kind]
        return Retrace() if name == "v" else Key(name, self.rates[kind])


def _read_cut(source: Scanner, start: int) -> Motion:
    """Read what follows `cut to`: an earlier frame, or a move at whose end the cut arrives."""
    if frame := source.take(_FRAME):
        return Cut(_frame_number(source, frame))
    if source.take(r"(?:(?:the|a) +)?reverse(?: +angle)?"):
        return CutAhead(Glide(orbit=180.0))
    if not (fields := _read_action(source)) or fields.keys() & {"frame", "loop", "frames"}:
        problem = "cut to a frame, or to where a move would end: 'cut to frame 3', 'cut to orbit left 90'."
        raise source.error((start, source.until(STEP_END)[1]), problem)
    return CutAhead(Glide(**fields))


def _read_action(source: Scanner) -> dict[str, Any]:
    """Read a move's first words as the fields that they set. There are none if the words are no move."""
    if back := source.take(rf"(?:(?:go +)?back|return) +to +{_FRAME}"):
        return {"frame": _frame_number(source, back)}
    if source.take_word("loop"):
        return {"loop": True, "easing": ""}
    if source.take_word("hold"):
        length = source.take(rf"(?:- *)?({NUMBER})(?: *{_LENGTH_UNIT})?")
        return {"forward": 0.0} | (_length(source, length) if length else {})
    fields = _read_part(source)
    while fields and (joiner := source.take(rf"[+&]|(?:and|while){WORD_END}")):
        part = _read_part(source)
        if not part or part.keys() & fields.keys():
            span = (joiner.start(), source.position if part else source.until(STEP_END)[1])
            kinds = ", ".join([*AMOUNT_WORDS, "zoom", "lens", "look at"])
            raise source.error(span, f"combine different moves out of {kinds}, each once.")
        fields |= part
        if any(name in fields and fields.keys() & rivals for name, rivals in _RIVALS.items()):
            problem = "'look at' does the turning and tilting itself, and 'lens' the zooming. Make this two moves."
            raise source.error(joiner.start(), problem)
    return fields


def _read_part(source: Scanner) -> dict[str, Any]:
    """Read one of the parts that `and` joins, such as `turn left 30` or `zoom in`, if one comes next."""
    for (axis, both), way in product(AMOUNT_WORDS.items(), (0, 1)):
        verb, space, side = both[way].partition(" ")
        if source.take_word(f"(?:{_SYNONYMS.get(verb, verb)}){space}{side}".replace(" ", " +")):
            if below := source.take(rf"- *({NUMBER})"):
                problem = f"an amount takes no minus sign. For the other way, write '{both[1 - way]} {below[1]}'."
                raise source.error(below.span(), problem)
            amount = (1, -1)[way] * _read_amount(source, axis in _ANGLE_AXES)
            pivot = _read_pivot(source) if axis == "orbit" else {}
            return {axis: amount} | (pivot if amount else {})
    if word := source.take_word("(?:look|aim) +at"):
        return {"target": _read_point(source, word)}
    if word := source.take_word("(?:lens|zoom +to)"):
        millimetres = source.take(rf"{_NO_LENGTH}({NUMBER})(?: *mm)?")
        if not millimetres or not _amount(source, millimetres):
            raise source.error(word.start(), "give a focal length in millimetres: 'lens 35'.")
        return {"lens": _amount(source, millimetres)}
    if not (word := source.take_word("zoom +(in|out)")):
        return {}
    number = source.take(rf"{_NO_LENGTH}(?:by +)?(-?{NUMBER})(?: *[x×])?")
    factor = _amount(source, number) if number else DEFAULT_ZOOM
    if factor < 1:
        raise source.error(word.start(), "a zoom is a factor of 1 or more, in or out: 'zoom out 2'.")
    return {"zoom": factor if word[1] == "in" else 1 / float(f"{factor:.12g}")}


def _read_point(source: Scanner, word: re.Match[str]) -> tuple[float, float]:
    point = source.take(rf"({NUMBER}) +({NUMBER})")
    if not point or max(float(point[1]), float(point[2])) > 1:
        raise source.error(word.start(), "give the point as fractions of the picture: 0.5 0.5 is its centre.")
    return float(point[1]), float(point[2])


def _read_shake(source: Scanner) -> dict[str, Shake | None]:
    """Read `handheld` as a move's `shake` field, if it comes next. With `off` or no strength, that is None."""
    if not source.take_word("hand[- ]?held"):
        return {}
    if source.take_word("off"):
        return {"shake": None}
    number = source.take(rf"{_NO_LENGTH}({NUMBER})")
    if number and float(number[1]) > _STRONGEST_SHAKE:
        raise source.error(number.span(), f"the strength of the shake is 0 to {_STRONGEST_SHAKE}; 1 is a steady hand.")
    shake = Shake(float(number[1]) if number else 1.0, source.take_seed() or 0)
    return {"shake": shake if shake.strength else None}


def _read_amount(source: Scanner, angle: bool) -> float:
    """Read a move's degrees or metres."""
    if not (number := source.take(rf"{_NO_LENGTH}(?:by +)?({NUMBER})")):
        return DEFAULT_DEGREES if angle else DEFAULT_METRES
    units = _ANGLES if angle else _DISTANCES
    factor = next((factor for unit, factor in units.items() if source.take_word(unit)), 1.0)
    return _amount(source, number) * factor


def _read_pivot(source: Scanner) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if word := source.take_word("a?round"):
        fields["pivot"] = _read_point(source, word)
    if word := source.take_word("radius"):
        fields["radius"] = _read_amount(source, angle=False) if source.sees(NUMBER) else 0
        if not fields["radius"]:
            raise source.error(word.start(), "the radius is a number of metres above 0.")
    return fields


def _read_modifiers(source: Scanner, fields: dict[str, Any]) -> None:
    """Read a move's length, easing, seed and switches, which may come in any order, each once."""
    while True:
        if "frames" not in fields and (length := source.take(rf"(?:(?:for|in|over) +)?({NUMBER}) *{_LENGTH_UNIT}")):
            fields |= _length(source, length)
        elif "easing" not in fields and source.take_word("(?:with +)?eas(?:ed?|ing)"):
            side = source.take_word("(?:- *)?(?:in[- ]+(?:and +)?out|(in(?! *[0-9])|out))")
            fields["easing"] = f"ease {side[1]}" if side and side[1] else "ease"
        elif "seed" not in fields and (seed := source.take_seed()) is not None:
            fields["seed"] = seed
        elif "smooth" not in fields and source.take_word("smooth(?:ly)?"):
            fields["smooth"] = True
        elif "shake" not in fields and (shake := _read_shake(source)):
            fields |= shake
        else:
            return


def _length(source: Scanner, match: re.Match[str]) -> dict[str, Any]:
    """A move's length in frames or seconds. It counts the view that the move starts from: 17 frames add 16."""
    if not re.search(rf"[ .0-9]{_SECONDS}\Z", match[0]):
        return {"frames": _frame_count(source, match)}
    if not 0.5 < (added := float(match[1]) * WAN_FPS) < MAX_FRAMES - 1:
        raise source.error(match.span(1), f"a move lasts from 0.06 to {(MAX_FRAMES - 1) // WAN_FPS:,} seconds.")
    return {"frames": round(added) + 1, "seconds": float(match[1])}


def _frame_number(source: Scanner, match: re.Match[str]) -> int:
    return source.whole(match, 0, MAX_FRAMES, "a frame number") if match[1] else 0


def _frame_count(source: Scanner, match: re.Match[str]) -> int:
    return source.whole(match, 2, MAX_FRAMES, "a move's length in frames")


def _amount(source: Scanner, match: re.Match[str], group: int = 1) -> float:
    if abs(float(match[group])) > _LARGEST_AMOUNT:
        raise source.error(match.span(group), f"this is above the limit of {_LARGEST_AMOUNT:,.0f} metres or degrees.")
    return float(match[group])


def _unknown_move(source: Scanner, previous: Step | None) -> ScriptError:
    start, end = source.until(STEP_END)
    phrases = [*(words for both in AMOUNT_WORDS.values() for words in both), *_OTHER_STEPS, *_SWITCHES]
    phrases += ["edit:", "prompt:"]
    typed = re.split("[-0-9]", source.plain[start:end])[0].strip()[:40]
    if previous and not isinstance(previous, Move) and "\n" not in source.plain[previous.span[1] : start]:
        hint = "If it belongs to the step before it, put that whole prompt in quotes."
    elif re.fullmatch("[0-9],[0-9]", source.plain[max(start - 2, 0) : start + 1]):
        hint = "A comma ends a step: write decimals with a point."
    elif close := get_close_matches(typed, [*phrases, *LOOK_KEYS], n=1):
        hint = f"Did you mean {close[0]!r}?"
    else:
        hint = f"Use w, a, s, d, left, right, up, down, v, {', '.join(phrases)}"
    return source.error((start, end), f"unknown move. {hint}")
