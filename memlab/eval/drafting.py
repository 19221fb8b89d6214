"""`draft_labels`: a reader writes questions and everyday requests about sampled turns of unlabelled chats."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tqdm.auto import tqdm

from memlab.config import Config
from memlab.errors import InputError, ReaderError
from memlab.eval.answering import ReaderSource, asking, open_reader
from memlab.eval.datasets.dataset import Dataset, Question, as_record, text_hash
from memlab.eval.datasets.label_file import Label, LabelFile
from memlab.eval.datasets.labels import Chats, chat_turns, question_id
from memlab.eval.drafting_prompts import ADVICE, QUESTION, REQUEST, Task, content_words
from memlab.io.messages import Findings
from memlab.io.times import TimeReader
from memlab.language.passages import passages, sentences
from memlab.models.embedders import load_embedder
from memlab.models.readers import DEFAULT_READER, Reader
from memlab.records import Turn

DEFAULT_SAMPLE = 150
_REPLY_TOKENS = 48
_LINE_CHARACTERS = 220
_FEWEST_WORDS = 4
_REQUEST_SHARE = 0.3
# A reader whose drafts are nearly all dropped would otherwise be asked about every turn.
_TRIES_PER_LABEL = 4
_FAILURES_IN_A_ROW = 5
_ABOUT_ONESELF = re.compile(r"\b(?:i|my|me|we|our)\b|我", re.IGNORECASE)


def draft_labels(
    chats: Chats,
    out: str | Path,
    reader: ReaderSource = DEFAULT_READER,
    *,
    sample: int = DEFAULT_SAMPLE,
    seed: int = 0,
    scope: str = "default",
    encoding: str | None = None,
    date_order: str | None = None,
    timezone: str | None = None,
    cache: bool = True,
    progress: bool = True,
) -> Dataset:
    """Draft labels on `chats` until the file `out` holds `sample`, and return them as a data set.

    `chats` is a `Memory`, anything that can be imported, or a list of those. The labels that `out` holds
    already are kept, so a run that was stopped goes on where it was. docs/labels.md has the method.
    """
    if sample < 1:
        raise InputError(f"a sample needs at least 1 label, not {sample}")
    findings = Findings()
    file = LabelFile(out, chat_turns(chats, scope, findings, TimeReader.of(date_order, timezone), encoding))
    file.path.parent.mkdir(parents=True, exist_ok=True)  # Fail before the work, not after it.
    dropped: Counter[str] = Counter()
    if len(file.usable) >= sample:
        file.update()  # The chats may be a newer export.
    else:
        with open_reader(reader) as model:
            if not model:
                raise InputError("drafting labels needs a reader")
            done = len(file.usable)
            with tqdm(desc="drafting", total=sample, initial=done, unit="label", disable=not progress) as bar:
                dropped = _draft(file, model, sample, seed, cache, bar)
    notes = [*findings.notes, *(f"skipped {count}: {why}" for why, count in findings.skipped.items())]
    notes += [f"dropped {count} drafts that {why}" for why, count in dropped.most_common()]
    if not file.usable:
        raise InputError(
            f"no label could be drafted: {'; '.join(notes) or 'no turn is left that says enough'}"
        )
    if len(file.usable) < sample:
        notes.append(f"only {len(file.usable)} of the {sample} labels asked for could be drafted")
    dataset = file.dataset()
    return replace(dataset, notes=(*notes, *dataset.notes))


def _draft(file: LabelFile, reader: Reader, sample: int, seed: int, cache: bool, bar: tqdm) -> Counter[str]:
    """Add drafts to `file`, and count those that were dropped, by reason."""
    labelled = {id for label in file.labels.values() for id in label["evidence"]} | file.drafted_from
    wanted = sample - len(file.usable)
    fresh = (task for task in _tasks(file.turns.values(), seed) if task.turn.id not in labelled)
    tasks = islice(fresh, _TRIES_PER_LABEL * wanted)
    known = {question_id(label["text"]) for label in file.labels.values()} | {*file.labels, *file.deleted}
    embedder = load_embedder(Config())
    drafts: list[Label] = []
    asked: list[str] = []
    dropped: Counter[str] = Counter()
    try:
        while batch := list(islice(tasks, wanted - len(drafts))):
            for task, message in _messages(batch, reader, cache):
                if message is None:
                    dropped["the reader failed on or did not finish"] += 1
                    continue
                id = question_id(message)
                if flaw := task.flaw(message, embedder) or ("repeated a label" if id in known else None):
                    dropped[flaw] += 1
                else:
                    known.add(id)
                    draft = Question(id, message, None, (task.turn.id,), task.kind, language=task.language)
                    drafts.append(as_record(replace(draft, drafted_by=reader.name)))
                    bar.update()
                asked.append(task.turn.id)
    finally:
        if drafts or (asked and file.labels):
            file.update(drafts, drafted_from=asked)
    return dropped


def _messages(tasks: list[Task], reader: Reader, cache: bool) -> Iterator[tuple[Task, str | None]]:
    """Each task's draft, or None if there is no whole one. Tasks that share their examples go together."""
    tasks = sorted(tasks, key=lambda task: (task.language, task.kind), reverse=True)  # Questions first.
    failures = 0
    with asking(reader, cache, (task.prompt() for task in tasks), _REPLY_TOKENS) as replies:
        for task, reply in zip(tasks, replies, strict=True):
            failures = failures + 1 if isinstance(reply, ReaderError) else 0
            if failures == _FAILURES_IN_A_ROW:
                raise ReaderError(f"{reply}; the same command goes on from here")
            if isinstance(reply, ReaderError) or (reply.truncated and "\n" not in reply.text.strip()):
                yield task, None
            else:
                yield task, task.message(reply.text)


def _tasks(turns: Collection[Turn], seed: int) -> Iterator[Task]:
    """A task for each turn that says something, in a weighted random order that `seed` fixes.

    It uses none of the memory's signals, because the labels must not favour any of them.
    """

    def uniform(purpose: str, turn: Turn) -> float:
        return (int(text_hash(f"{seed}:{purpose}:{turn.text}")[:12], 16) + 1) / 16**12

    # Of turns that say the same, a memory may rightly show any, so none of them makes a fair label.
    repeats = Counter(turn.text for turn in turns)
    unique = [turn for turn in turns if turn.role in ("user", "assistant") and repeats[turn.text] == 1]
    for turn in sorted(unique, key=lambda turn: -math.log(uniform("order", turn)) / _odds(turn)):
        spans = passages(turn.text, _LINE_CHARACTERS)
        line = max((" ".join(turn.text[start:end].split()) for start, end in spans), key=_stated_words)
        if len(content_words(line)) >= _FEWEST_WORDS:
            kind = REQUEST if uniform("kind", turn) < _REQUEST_SHARE else QUESTION
            yield Task(kind if turn.role == "user" else ADVICE, line, turn)


def _odds(turn: Turn) -> int:
    """People mostly need a memory for what they said of themselves, and seldom for the assistant's words."""
    if turn.role == "assistant" or _stated_words(turn.text) < _FEWEST_WORDS:
        return 1
    return 10 if _ABOUT_ONESELF.search(_statements(turn.text)) else 3


def _statements(text: str) -> str:
    return " ".join(text[start:end] for start, end in sentences(text) if text[end - 1] not in "?？")


def _stated_words(text: str) -> int:
    return len(content_words(_statements(text)))
