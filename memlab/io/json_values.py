"""The values in a JSON or JSON Lines file, one at a time, so that memory does not grow with the file.

This feeds the standard decoder rather than using ijson, whose C parser gives no line numbers, and
rejects or misreads the half emoji (lone surrogates) that cut-off messages leave in exports.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from memlab import limits
from memlab.errors import InputError
from memlab.io.files import File, open_text, suffix

_BLOCK = 1 << 18
# A token this near the end of the buffer may only be cut short, not wrong.
_MARGIN = 32
_CONTENT = re.compile(r"\S")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # pandas writes NaN for a missing value.


def read_json(file: File, encoding: str | None = None) -> Iterator[tuple[str, Any]]:
    """Each value in the file, or each item if it is a .json list, with words that say where it starts."""
    with open_text(file, encoding) as text:
        scanner = _Scanner(file, text)
        if _is_lines(file) or scanner.peek() != "[":
            while scanner.peek():
                yield scanner.value()
        else:
            yield from scanner.items()
            scanner.expect_end()


def read_wrapped(
    file: File, is_wanted: Callable[[str], bool], encoding: str | None = None
) -> Iterator[tuple[str, Any]]:
    """If a .json file is an object, each item of its lists whose keys are wanted. Otherwise nothing."""
    with open_text(file, encoding) as text:
        scanner, found = _Scanner(file, text), False
        if _is_lines(file) or scanner.peek() != "{":
            return
        for _ in scanner.members("{", "}"):
            if is_wanted(scanner.key()) and scanner.peek() == "[":
                for item in scanner.items():
                    found = True
                    yield item
            else:
                scanner.value()
        if found:
            scanner.expect_end()


def _is_lines(file: File) -> bool:
    return suffix(file) in (".jsonl", ".ndjson")


class _Scanner:
    def __init__(self, file: File, text: TextIO) -> None:
        self._name, self._text = str(file), text
        self._buffer, self._start, self._line = "", 0, 1

    def where(self) -> str:
        return f"{self._name}, line {self._line}"

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (match := _CONTENT.search(self._buffer, self._start)):
            self._advance(len(self._buffer))
            if not self._fill():
                return ""
        self._advance(match.start())
        return match[0]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._start += found
        return found

    def expect(self, character: str) -> None:
        if not self.take(character):
            raise InputError(f"{self.where()} is not valid JSON (expecting {character!r})")

    def expect_end(self) -> None:
        if self.peek():
            raise InputError(f"{self.where()} has text after the JSON value; name a JSON Lines file .jsonl")

    def members(self, opening: str, closing: str) -> Iterator[int]:
        """Steps to each member of a list or an object, counting from 1. The caller reads the member."""
        self.expect(opening)
        count = 0
        while not self.take(closing):
            if count:
                self.expect(",")
            count += 1
            yield count

    def items(self) -> Iterator[tuple[str, Any]]:
        for number in self.members("[", "]"):
            where, value = self.value()
            yield f"{where}, item {number}", value

    def key(self) -> str:
        where, key = self.value()
        if not isinstance(key, str):
            raise InputError(f"{where} is not valid JSON (expecting a name in double quotes)")
        self.expect(":")
        return key

    def value(self) -> tuple[str, Any]:
        self.peek()
        where = self.where()
        try:
            value, end = self._decode()
            too_deep = _depth(value) > limits.NESTING
        except RecursionError:
            too_deep = True
        except json.JSONDecodeError as error:
            self._advance(error.pos)
            noticed = "" if self.where() == where else f" on line {self._line}"
            raise InputError(
                f"{where} is not valid JSON ({error.msg.removesuffix(' at')}{noticed})"
            ) from error
        if too_deep:
            raise InputError(f"{where} is nested more than {limits.NESTING} levels deep")
        self._advance(end)
        return where, value

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._start)
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._buffer) - _MARGIN or error.msg.startswith("Unterminated string")
                if not (cut and self._fill()):
                    raise
            except ValueError as error:
                raise InputError(f"{self.where()} holds a number with too many digits") from error
            else:
                if end <= len(self._buffer) - _MARGIN or not self._fill():
                    return value, end

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._start, position)
        self._start = position

    def _fill(self) -> bool:
        """Doubles what is unread, which keeps the retries on one large value linear."""
        more = self._text.read(max(_BLOCK, len(self._buffer) - self._start))
        if more:
            self._buffer, self._start = self._buffer[self._start :] + more, 0
        return bool(more)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, (dict, list))]:
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth
