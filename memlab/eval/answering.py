"""The reader's part of a job: open it, ask it each distinct prompt once, and score its replies."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache, lru_cache, partial
from math import exp
from pathlib import Path
from statistics import fmean

from memlab.config import Config
from memlab.errors import ReaderError
from memlab.eval.cache import cached_reply
from memlab.eval.rows import Row
from memlab.eval.scoring import Score, score
from memlab.eval.scoring.judge import judge
from memlab.models.readers import Reader, Reply, load_reader
from memlab.records import Message
from memlab.retrieval.grounding import grounding

ReaderSource = Reader | str | Path | None
Grader = Callable[[str, tuple[str, ...], str], Score]

CONFIDENCE = "the geometric mean of the probabilities that the reader gave to its reply's tokens"

# A worker process keeps its reader and its judge from one job to the next.
_worker_reader = lru_cache(maxsize=2)(load_reader)


def reader_or_none(source: ReaderSource) -> ReaderSource:
    return None if str(source).lower() == "none" else source


@contextmanager
def open_reader(
    source: ReaderSource, n_ctx: int | None = None, threads: int | None = None
) -> Iterator[Reader | None]:
    """A reader that is given by name is closed afterwards; one that the caller opened stays open."""
    source = reader_or_none(source)
    if isinstance(source, str | Path):
        with closing(load_reader(source, n_ctx, threads)) as reader:
            yield reader
    else:
        yield source


def worker_reader(source: ReaderSource, n_ctx: int | None, threads: int | None) -> Reader | None:
    return _worker_reader(source, n_ctx, threads) if isinstance(source, str | Path) else source


@contextmanager
def asking(
    reader: Reader, use_cache: bool, prompts: Iterable[list[Message]], max_tokens: int
) -> Iterator[Iterator[Reply | ReaderError]]:
    """Each prompt's reply or failure, in order, with as many requests under way as the reader serves."""

    def ask(prompt: list[Message]) -> Reply | ReaderError:
        try:
            return cached_reply(reader, use_cache, prompt, max_tokens)
        except ReaderError as error:
            return error

    pool = ThreadPoolExecutor(reader.concurrency)
    try:
        yield pool.map(ask, prompts)
    finally:
        pool.shutdown(cancel_futures=True)  # On Ctrl-C, only the requests under way are waited for.


def ask_all(
    reader: Reader,
    use_cache: bool,
    prompts: list[list[Message]],
    max_tokens: int,
    progress: Callable[[], object],
) -> list[Reply | ReaderError]:
    """Each prompt's reply. They are asked in sorted order, so that those that share a prefix reuse it."""
    keys = [tuple(message["content"] for message in prompt) for prompt in prompts]
    distinct = dict(zip(keys, prompts, strict=True))
    order = sorted(distinct)
    replies: dict[tuple[str, ...], Reply | ReaderError] = {}
    with asking(reader, use_cache, (distinct[key] for key in order), max_tokens) as answers:
        for key, reply in zip(order, answers, strict=True):
            replies[key] = reply
            progress()
    return [replies[key] for key in keys]


def grader(model: Reader | None, use_cache: bool) -> Grader:
    """The rules, or `model` as judge. Systems often give the same reply, which is graded once."""
    if model is None:
        return cache(score)
    return cache(partial(judge, partial(cached_reply, model, use_cache)))


def failure(error: ReaderError) -> Row:
    return {"status": "failed", "reason": str(error)}


def answer_columns(row: Row, reply: Reply | ReaderError, grade: Grader, config: Config) -> Row:
    """What a reply adds to its question's row."""
    if isinstance(reply, ReaderError):
        return failure(reply)
    columns = {
        "reply": reply.text,
        "truncated": reply.truncated,
        "prompt_tokens": reply.prompt_tokens,
        "cached_tokens": reply.cached_tokens,
        "completion_tokens": reply.completion_tokens,
        "first_token_ms": reply.first_token_s * 1000,
        "answer_ms": reply.total_s * 1000,
    }
    if reply.truncated:  # What is missing might have given the answer, or taken it back.
        return columns | {"reason": "the reply was cut at its length limit, so it has no outcome"}
    try:
        graded = grade(reply.text, tuple(row["answers"]), row["question"])
    except ReaderError as error:
        return failure(error)
    grounded = grounding(reply.text, row["question"], row["context"])
    rejected = config.answer_check and grounded < config.answer_threshold
    return columns | {
        "confidence": exp(fmean(reply.logprobs)) if reply.logprobs else None,
        "grounding": grounded,
        "rejected": rejected,
        "reply_outcome": graded.outcome,
        "reply_f1": graded.f1,
        "outcome": "abstained" if rejected else graded.outcome,
        "f1": 0.0 if rejected else graded.f1,
    }
