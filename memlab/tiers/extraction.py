"""Optional fact extraction by a language model, in the background, checked against the source."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, Thread
from typing import get_args

from memlab.errors import MemlabError
from memlab.language import statements as rules
from memlab.language.passages import passages, sentences
from memlab.models.readers import Reader
from memlab.records import FactKind, Statement, Turn
from memlab.storage.store import Store
from memlab.tiers.analysis import claim, note, own_words

_log = logging.getLogger(__name__)

_MOST_FACTS = 4
_REPLY_TOKENS = 320
_PASSAGE_CHARACTERS = 2000
_PROMPT = (
    "List the lasting facts, preferences, decisions and corrections that the writer of the message states about "
    "themselves. Quote each word for word, and give your confidence in it from 1 to 10. List none if there are none."
)
_FIELDS = {
    "quote": {"type": "string"},
    "kind": {"enum": get_args(FactKind)},
    "confidence": {"enum": [*range(1, 11)]},
}
_FACT = {"type": "object", "properties": _FIELDS, "required": list(_FIELDS), "additionalProperties": False}
_SCHEMA = {
    "type": "object",
    "properties": {"facts": {"type": "array", "items": _FACT, "maxItems": _MOST_FACTS}},
    "required": ["facts"],
    "additionalProperties": False,
}


@contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Whatever a reader raises, the turn is safe and the queue goes on.
        cause = error if isinstance(error, MemlabError) else type(error).__name__
        _log.warning("fact extraction failed, and will be retried on the next start: %s", cause)


class Extraction:
    """Works through the queue in the database. A turn that fails stays queued for the next `Memory` to try."""

    def __init__(self, store: Store, reader: Reader) -> None:
        self._store, self._reader = store, reader
        self._state = Condition()
        self._asked, self._done, self._stopped = 1, 0, False
        self._thread = Thread(target=self._work, name="memlab-extraction", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        with self._state:
            self._asked += 1
            self._state.notify_all()

    def wait(self, timeout: float | None) -> bool:
        with self._state:
            return self._state.wait_for(lambda: self._done == self._asked or self._stopped, timeout)

    def stop(self) -> None:
        self._stopped = True
        self.wake()
        self._thread.join()

    def _work(self) -> None:
        last = 0
        while not self._stopped:
            asked = self._asked
            with _logging_failure():
                while not self._stopped and (job := self._store.awaiting_extraction(after=last)):
                    last, scope, turn = job
                    with _logging_failure():
                        self._extract(scope, turn)
            with self._state:
                self._done = asked
                self._state.notify_all()
                self._state.wait_for(lambda: self._done != self._asked or self._stopped)

    def _extract(self, scope: str, turn: Turn) -> None:
        text = own_words(turn)
        found = [
            s for start, stop in passages(text, _PASSAGE_CHARACTERS) for s in self._read(text[start:stop])
        ]
        with self._store.write(scope) as writer:
            if writer.turn(turn.id) == turn:  # It may have been erased while the model read it.
                known = writer.statement_texts(turn.id)
                for statement in found:
                    if not any(text in statement.text for text in known):
                        writer.put_claim(turn.id, claim(statement, turn))
                writer.finish_extraction(turn.id)

    def _read(self, text: str) -> list[Statement]:
        reply = self._reader.complete(
            [{"role": "system", "content": _PROMPT}, {"role": "user", "content": text}],
            _REPLY_TOKENS,
            _SCHEMA,
        )
        statements = []
        for fact in json.loads(reply.text)["facts"]:
            # The whole sentence is kept, since a quote can leave out the "not" or "if" that governs it.
            quote = fact["quote"].strip(" .\"'。").casefold()
            for sentence in (text[start:stop] for start, stop in sentences(text)):
                supported = quote and quote in sentence.casefold() and rules.speaks_for_self(sentence)
                if supported and fact["kind"] in get_args(FactKind):
                    statements.append(note(sentence, fact["kind"], min(1.0, fact["confidence"] / 10)))
        return statements
