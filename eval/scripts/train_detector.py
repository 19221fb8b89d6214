"""Trains the detector of lasting statements, and measures it on text that it was not trained on.

    python eval/scripts/train_detector.py train
    python eval/scripts/train_detector.py measure [--out results]

It learns from the dev lines of data/statements.tsv and the dev parts of Memora, RealMem and LifeBench.
`measure` writes detector.csv, for the shipped weights and for weights trained without Memora. LoCoMo is
never trained on.
"""

import argparse
import csv
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from memlab import Config
from memlab.eval.datasets.personas import DEV_PERSONAS, MEMORA_FILES, files_by_persona
from memlab.eval.datasets.public import PUBLIC_SETS, find_file, load_public
from memlab.io.json_values import read_json
from memlab.language.detector import LABELS, WEIGHTS, Detector, features, scale, shipped_detector
from memlab.language.lasting import PROFILE_KINDS, find_statements, own_sentences
from memlab.language.passages import Span, passages, sentences
from memlab.language.terms import count_chinese, terms
from memlab.models.embedders import load_embedder
from memlab.models.embedding_cache import CachedEmbedder

LINES = Path(__file__).parents[2] / "data" / "statements.tsv"
PASSAGE_CHARACTERS = 600
FEATURES_KEPT = 25_000
# Inverse strengths of regularisation, chosen on a fifth of the dev lines.
FEATURE_FREEDOM, VECTOR_FREEDOM = 12.0, 6.0
PUBLIC_WEIGHT = 0.3  # Labels derived from a public set are noisier than the written ones.
SMALL_TALK_TURNS = 1500
BACKGROUND_TURNS = {"realmem": 1500, "lifebench": 1500}
# Added to the log odds: the background labels some statements "none", and a miss is the dearer error.
LEANING = {"instruction": 0.6, "safety": 0.6, "preference": 1.0, "goal": 1.0, "fact": 0.6, "todo": 0.6}
SURE = 0.6
LONGEST_FILLER = 120


@dataclass(frozen=True)
class Example:
    """A sentence of a message. Its vector depends on the sentences around it, as it does in a memory."""

    message: str
    span: Span
    label: str
    weight: float = 1.0

    @property
    def text(self) -> str:
        return self.message[slice(*self.span)]


@cache
def embedder() -> CachedEmbedder:
    return CachedEmbedder(load_embedder(Config(threads=1)))


def sentence_vectors(messages: Sequence[str]) -> dict[str, dict[Span, np.ndarray]]:
    """For each message without Chinese, the vector of each sentence."""
    legible = (message for message in dict.fromkeys(messages) if not count_chinese(message))
    pieces = [(message, *span) for message in legible for span in passages(message, PASSAGE_CHARACTERS)]
    embeddings = embedder().embed_passages([message[start:end] for message, start, end in pieces])
    vectors: dict[str, dict[Span, np.ndarray]] = {message: {} for message in messages}
    for (message, start, end), embedding in zip(pieces, embeddings, strict=True):
        for (first, last), row in zip(sentences(message[start:end]), embedding.sentences, strict=True):
            vectors[message][start + first, start + last] = row
    return vectors


def written_lines(split: str) -> list[tuple[str, str]]:
    with LINES.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [(row["label"], row["text"]) for row in rows if row["split"] == split]


def in_company(lines: list[tuple[str, str]], fillers: list[str]) -> Iterator[Example]:
    """Each line as a clause beside a filler, which states nothing, and as a sentence beside another."""
    by_language = {
        is_chinese: [text for text in fillers if bool(count_chinese(text)) == is_chinese]
        for is_chinese in (False, True)
    }
    for label, text in lines:
        is_chinese, chance = bool(count_chinese(text)), random.Random(text)
        first, second = chance.sample([text, chance.choice(by_language[is_chinese])], 2)
        joint = chance.choice(["，", "，", " "] if is_chinese else [", ", ", ", " ", " and ", " - "])
        joined = first.rstrip(".!?。！？") + joint + second
        yield Example(joined, (0, len(joined)), label, 0.5)
        message = f"{first}\n{second}"
        span = (0, len(first)) if first == text else (len(first) + 1, len(message))
        yield Example(message, span, label, 0.5)


def file_of(name: str) -> Path:
    """The official file of a public set, which holds annotations that the loaded set leaves out."""
    if path := find_file(PUBLIC_SETS[name].sources[0]):
        return path
    load_public(name)  # Downloads it, or says why it cannot.
    return file_of(name)


def memora_sessions(split: str) -> list[dict]:
    personas = files_by_persona(file_of("memora"), MEMORA_FILES)
    chosen = (files for persona, files in personas if (persona in DEV_PERSONAS) == (split == "dev"))
    return [file for files in chosen for file in files if "conversation" in file]


def user_messages(session: dict, shared_only: bool = False) -> list[str]:
    turns = (turn for turn in session["conversation"] if turn["speaker"] == "user_agent")
    return [
        turn["message"]
        for turn in turns
        if turn["message"].strip() and (turn["share_memory"] or not shared_only)
    ]


def stating_sentence(session: dict) -> tuple[str, Span] | None:
    """Of the sentences that share the session's item, the one with most of its words."""
    wanted = set(terms(str(session["operation_details"]["item"])))
    shared = [(message, span) for message in user_messages(session, True) for span in sentences(message)]
    texts = {(message, span): message[slice(*span)] for message, span in shared}
    return max(texts, key=lambda key: (len(wanted & set(terms(texts[key]))), len(texts[key])), default=None)


def memora_label(session: dict) -> str | None:
    if session["session_type"] in ("preference", "goal"):
        return session["session_type"]
    if (session["operation_details"] or {}).get("category") == "todo_list":
        return {"add": "todo", "delete": "done"}.get(session["operation"])
    return None


def small_talk(sessions: list[dict]) -> list[str]:
    return [
        text
        for session in sessions
        if session["session_type"] == "no_memory"
        for text in user_messages(session)
    ]


def memora_examples() -> Iterator[Example]:
    sessions = memora_sessions("dev")
    for session in sessions:
        if (label := memora_label(session)) and (stating := stating_sentence(session)):
            yield Example(*stating, label)
    for message in small_talk(sessions)[:SMALL_TALK_TURNS]:
        yield from (Example(message, span, "none", PUBLIC_WEIGHT) for span in sentences(message))


def background() -> Iterator[Example]:
    """Sentences of unlabelled chats, few of which are statements."""
    for name, count in BACKGROUND_TURNS.items():
        conversations = (one for one in load_public(name).conversations if one.split == "dev")
        texts = sorted({turn.text for one in conversations for turn in one.turns if turn.role == "user"})
        for text in random.Random(0).sample(texts, count):
            message = text[slice(*passages(text, PASSAGE_CHARACTERS)[0])]
            yield from (Example(message, span, "none", PUBLIC_WEIGHT) for span in own_sentences(message))


def regress(inputs: np.ndarray, examples: list[Example], freedom: float) -> np.ndarray:
    """A column for each label: a row for each input, then the intercepts."""
    labels = [LABELS.index(example.label) for example in examples]
    model = LogisticRegression(C=freedom, max_iter=300, tol=3e-4)
    model.fit(inputs, labels, sample_weight=[example.weight for example in examples])
    intercepts = model.intercept_ + [LEANING.get(label, 0.0) for label in LABELS]
    return np.vstack([model.coef_.T, intercepts]).astype(np.float16)


def fit(examples: list[Example]) -> dict[str, np.ndarray]:
    found = [
        {feature: scale(group) for group in features(example.text) for feature in group}
        for example in examples
    ]
    weights: Counter[int] = Counter()
    for example, row in zip(examples, found, strict=True):
        weights.update(dict.fromkeys(row, example.weight))
    hashes = sorted(sorted(weights, key=lambda feature: (-weights[feature], feature))[:FEATURES_KEPT])
    columns = {feature: column for column, feature in enumerate(hashes)}
    cells = [(row[one], n, columns[one]) for n, row in enumerate(found) for one in row if one in columns]
    values, *places = zip(*cells, strict=True)
    counts = sparse.csr_array((values, places), (len(found), len(hashes)), np.float32)
    vectors = sentence_vectors([example.message for example in examples])
    legible = [example for example in examples if example.span in vectors[example.message]]
    rows = np.array([vectors[example.message][example.span] for example in legible], np.float32)
    return {
        "hashes": np.array(hashes, np.uint64),
        "by_feature": regress(counts, examples, FEATURE_FREEDOM),
        "by_dimension": regress(rows, legible, VECTOR_FREEDOM),
    }


def train(lines: list[tuple[str, str]], with_memora: bool = True) -> dict[str, np.ndarray]:
    """A first model sorts the background, which then teaches the second what ordinary sentences are like.

    Statements for the profile are so rare there that most of those the first model finds are mistakes.
    They are labelled with its next choice.
    """
    labelled = [Example(text, (0, len(text)), label) for label, text in lines]
    labelled += memora_examples() if with_memora else ()
    first = Detector(**fit(labelled))
    fillers = [text for label, text in lines if label == "none"]
    ordinary = []
    for example in background():
        chances = dict(zip(LABELS, first.probabilities(example.text), strict=True))
        if chances["none"] > SURE and len(example.text) < LONGEST_FILLER:
            fillers.append(example.text)
        others = {label: chance for label, chance in chances.items() if label not in PROFILE_KINDS}
        label = max(others, key=others.__getitem__)
        ordinary.append(
            replace(example, label=label if others[label] > SURE * sum(others.values()) else "none")
        )
    return fit([*labelled, *in_company(lines, fillers), *ordinary])


def kinds_found(messages: list[str], detector: Detector, with_vectors: bool) -> list[set[str]]:
    vectors = sentence_vectors(messages) if with_vectors else {}
    return [{one.kind for one in find_statements(text, vectors.get(text), detector)} for text in messages]


def locomo_turns(split: str) -> tuple[list[str], list[str]]:
    """The turns that LoCoMo's observations cite, and the others."""
    ids = {one.id for one in load_public("locomo").conversations if one.split == split}
    cited, others = list[str](), list[str]()
    for _, record in read_json(file_of("locomo")):
        if record["sample_id"] in ids:
            notes = (
                note for day in record["observation"].values() for notes in day.values() for note in notes
            )
            sources = {id for _, source in notes for id in ([source] if isinstance(source, str) else source)}
            sessions = (turns for turns in record["conversation"].values() if isinstance(turns, list))
            for turn in (turn for turns in sessions for turn in turns):
                (cited if turn["dia_id"] in sources else others).append(turn["text"])
    return cited, others


def public_groups(split: str) -> dict[str, list[str]]:
    sessions = memora_sessions(split)
    stated = (one for one in sessions if memora_label(one) in ("preference", "goal"))
    cited, others = locomo_turns(split)
    return {
        "memora: preferences and goals": [found[0] for found in map(stating_sentence, stated) if found],
        "memora: small talk": small_talk(sessions),
        "locomo: turns that observations cite": cited,
        "locomo: other turns": others,
    }


def shares(detector: Detector, groups: dict[str, list[str]], lines: list[tuple[str, str]]) -> Iterator[tuple]:
    """Rows of what is measured, whether with vectors, on how many messages, and the share."""
    for with_vectors in (True, False):
        for name, messages in groups.items():
            found = kinds_found(messages, detector, with_vectors)
            yield f"{name}, held", with_vectors, len(found), np.mean([bool(kinds) for kinds in found])
            in_profile = [not kinds.isdisjoint(PROFILE_KINDS) for kinds in found]
            yield f"{name}, in the profile", with_vectors, len(found), np.mean(in_profile)
        for language in ("en", "zh"):
            own = [line for line in lines if bool(count_chinese(line[1])) == (language == "zh")]
            found = kinds_found([text for _, text in own], detector, with_vectors)
            for kind in PROFILE_KINDS if own else ():
                pairs = [(label == kind, kind in kinds) for (label, _), kinds in zip(own, found, strict=True)]
                recalled = [is_found for is_true, is_found in pairs if is_true]
                right = [is_true for is_true, is_found in pairs if is_found]
                yield f"written, {language}: {kind} recall", with_vectors, len(recalled), np.mean(recalled)
                yield f"written, {language}: {kind} precision", with_vectors, len(right), np.mean(right)


def measure() -> pd.DataFrame:
    groups = public_groups("test")
    memora = {name: messages for name, messages in groups.items() if name.startswith("memora")}
    unseen = Detector(**train(written_lines("dev"), with_memora=False))
    rows = [("shipped", *row) for row in shares(shipped_detector(), groups, written_lines("test"))]
    rows += [("without memora", *row) for row in shares(unseen, memora, [])]
    return pd.DataFrame(rows, columns=["weights", "measure", "vectors", "n", "share"]).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["train", "measure"])
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args()
    if options.step == "train":
        np.savez_compressed(WEIGHTS, **train(written_lines("dev")))
        return
    table = measure()
    options.out.mkdir(parents=True, exist_ok=True)
    table.to_csv(options.out / "detector.csv", index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
