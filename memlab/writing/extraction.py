"""Optional fact extraction by a language model, in the background, checked against the source."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Event, Thread

from memlab.errors import MemlabError
from memlab.language.cues import question_share, self_reference
from memlab.language.lasting import own_sentences
from memlab.language.passages import passages
from memlab.language.patterns import Lazy, fold
from memlab.language.terms import terms
from memlab.models.readers import Reader, Schema
from memlab.records import Statement, Turn
from memlab.storage.store import Store
from memlab.writing.analysis import claim, note

_log = logging.getLogger(__name__)

_KINDS = ("preference", "fact", "decision", "correction")
_MOST_FACTS = 4
_REPLY_TOKENS = 320
_PASSAGE_CHARACTERS = 2000
_QUOTED_SHARE = 0.25  # Of a sentence's terms: a quote of "I" or "the" singles nothing out.
_CONFIDENCES = [*range(1, 11)]
_PROMPT = (
    "List the lasting facts, preferences, decisions and corrections that the writer of the message states "
    "about themselves. Quote each word for word, and give your confidence in it from 1 to 10. "
    "List none if there are none."
)
# A small model quotes these as readily as facts.
_NOT_ASSERTED = Lazy(
    r"\b(?:if|unless|would|could|might|imagine|suppose|pretend|wish|maybe|perhaps)\b"
    r"|\b(?<!\bi )(?:sa(?:id|ys)|told)\b|如果|假[如设装]|要是|万一|的话|也许|可能|[他她听据]说"
)
_FIELDS = {
    "quote": {"type": "string"},
    "kind": {"enum": _KINDS},
    "confidence": {"enum": _CONFIDENCES},
}
_FACT = {"type": "object", "properties": _FIELDS, "required": list(_FIELDS), "additionalProperties": False}


def _schema(sentences: int) -> Schema:
    """At most a fact a sentence, since a small model repeats itself for as long as it may."""
    facts = {"type": "array", "items": _FACT, "maxItems": min(sentences, _MOST_FACTS)}
    return {
        "type": "object",
        "properties": {"facts": facts},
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
    """Works through the queue in the database. A turn that fails stays queued for the next `Memory`."""

    def __init__(self, store: Store, reader: Reader) -> None:
        self._store, self._reader = store, reader
        self._stopped = False
        self._wakes: SimpleQueue[Event | None] = SimpleQueue()
        self.wake()
        # A daemon, unlike an executor's thread, so that a long queue does not keep the process from ending.
        self._thread = Thread(target=self._work, name="memlab-extraction", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._caught_up = caught_up = Event()
        self._wakes.put(caught_up)

    def wait(self, timeout: float | None) -> bool:
        return self._stopped or self._caught_up.wait(timeout)

    def stop(self) -> None:
        self._stopped = True
        self._wakes.put(None)
        self._thread.join()

    def _work(self) -> None:
        last = 0
        while caught_up := self._wakes.get():
            with _logging_failure():
                while not self._stopped and (job := self._store.awaiting_extraction(after=last)):
                    last, scope, turn = job
                    with _logging_failure():
                        self._extract(scope, turn)
            caught_up.set()

    def _extract(self, scope: str, turn: Turn) -> None:
        # The model reads only sentences that could be kept, which spares it most turns of a chat.
        own = (turn.text[start:stop] for start, stop in own_sentences(turn.text))
        said = [sentence for sentence in own if _is_own_assertion(sentence)]
        text, found = "\n".join(said), []
        for start, stop in passages(text, _PASSAGE_CHARACTERS) if said else ():
            if self._stopped:
                return
            found += self._read(text[start:stop])
        with self._store.write(scope) as writer:
            if writer.turn(turn.id) == turn:  # It may have been erased while the model read it.
                known = [text for text, _, _ in writer.statements_of(turn.id)]
                for statement in found:
                    if not any(text in statement.text for text in known):
                        writer.put_claim(turn.id, claim(statement, turn))
                writer.finish_extraction(turn.id)

    def _read(self, text: str) -> list[Statement]:
        said = text.split("\n")
        reply = self._reader.complete(
            [{"role": "system", "content": _PROMPT}, {"role": "user", "content": text}],
            _REPLY_TOKENS,
            _schema(len(said)),
        )
        # A server may ignore the schema. The whole sentence is kept, since a quote can leave out its "not".
        return [
            note(sentence, fact["kind"], fact["confidence"] / 10)
            for fact in json.loads(reply.text)["facts"]
            if fact["kind"] in _KINDS and fact["confidence"] in _CONFIDENCES
            for sentence in said
            if _quotes(fact["quote"], sentence)
        ]


def _is_own_assertion(sentence: str) -> bool:
    is_about_self = self_reference(sentence) > 0
    return is_about_self and not question_share(sentence) and not _NOT_ASSERTED.re.search(fold(sentence))


def _quotes(quote: str, sentence: str) -> bool:
    quote = quote.strip(" .\"'。")
    is_enough = len(terms(quote)) >= max(1, _QUOTED_SHARE * len(terms(sentence)))
    return is_enough and fold(quote) in fold(sentence)
