"""A small labelled set and a stand-in reader for the tests of the harness."""

from datetime import UTC, datetime, timedelta
from math import log

from memlab.errors import ReaderError
from memlab.eval.datasets import Conversation, Dataset, Question
from memlab.eval.datasets.dataset import checksum
from memlab.models.readers import Reply, check_room
from memlab.records import Turn

# The turn, the question, and its answer.
FACTS = [
    ("I adopted a greyhound called Biscuit.", "What is my greyhound called?", "Biscuit"),
    ("My sister moved to Lisbon for work.", "Where did my sister move?", "Lisbon"),
    ("I am learning the cello these days.", "Which instrument am I learning?", "cello"),
]
UNANSWERABLE = "Which volcano erupted near Quito?"
CHATTER = ["The bus was late again.", "That sounds tiring.", "It rained all day.", "Stay dry out there."]


def conversation(id, chatter=12):
    """Three facts, then enough chatter to push them out of a window of five rounds."""
    start = datetime(2024, 5, 1, tzinfo=UTC)
    texts = [line for fact, _, _ in FACTS for line in (fact, "Good to hear.")]
    texts += [f"{CHATTER[n % 4]} ({id}, note {n})" for n in range(chatter)]
    turns = tuple(
        Turn(f"t{n}", text, ("user", "assistant")[n % 2], None, f"s{n // 6}", start + timedelta(hours=n))
        for n, text in enumerate(texts)
    )
    questions = [
        Question(f"{id}-q{n}", q, (a,), (f"t{2 * n}",), "recall") for n, (_, q, a) in enumerate(FACTS)
    ]
    questions.append(Question(f"{id}-none", UNANSWERABLE, category="unanswerable"))
    return Conversation(id, "test", turns, tuple(questions))


def dataset(*conversations):
    conversations = conversations or (conversation("a"), conversation("b"))
    return Dataset("tiny", checksum(conversations), tuple(conversations))


class WordReader:
    """Gives the right answer when the prompt holds it, and otherwise makes one up. A token is a word."""

    concurrency = 1

    def __init__(self, n_ctx=4096, fails_on=None):
        self.name, self.n_ctx, self.fails_on = "word-reader", n_ctx, fails_on
        self.prompts = []

    def count_tokens(self, text):
        return len(text.split())

    def count_prompt(self, messages):
        return sum(self.count_tokens(message["content"]) for message in messages)

    def complete(self, messages, max_tokens, schema=None, cold=False):
        check_room(self, self.count_prompt(messages), max_tokens)
        prompt = "\n".join(message["content"] for message in messages)
        self.prompts.append(prompt)
        if self.fails_on and self.fails_on in prompt:
            raise ReaderError("the server is busy")
        known = (answer for _, question, answer in FACTS if question in prompt and answer in prompt)
        answer = next(known, None)
        logprobs = (log(0.9), log(0.4)) if answer else (log(0.1),)
        return Reply(answer or "Zanzibar", self.count_prompt(messages), 0, 1, 0.1, 0.25, False, logprobs)

    def close(self):
        pass
