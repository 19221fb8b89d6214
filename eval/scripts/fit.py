"""Refit the shipped weights and gates on the dev splits: `python eval/fit.py [PRESET ...]`.

Writes memlab/presets/fitted.toml, and results/fit-PRESET.csv with each set's recall when it is left out.
"""

import random
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from scipy.optimize import minimize
from scipy.special import expit
from tqdm import tqdm

from memlab import Config, Memory, Turn, load_dataset
from memlab.config import PRESET_FOLDER, read_toml
from memlab.eval.datasets import Conversation, Question
from memlab.eval.fitting import Labelled, SignalCache, fit_weights
from memlab.language.passages import sentences
from memlab.language.terms import terms
from memlab.models.embedders import load_embedder
from memlab.models.embedding_cache import CachedEmbedder

SETS = ("locomo", "longmemeval", "lifebench", "bundled")
FITTED = PRESET_FOLDER / "fitted.toml"
RESULTS = Path(__file__).parents[2] / "results"

# Three formulas that only the source designs' presets use, and a signal that is already in units of score.
UNFITTED = {"similarity": 0.0, "decayed": 0.0, "use": 0.0, "update": 1.0}
# What a signal is worth where the dev sets hold too few cases to say.
PRIOR = {
    "dense": 1.5,
    "keyword": 1.5,
    "tokens": 2,
    "reply": 1,
    "speaker": 1,
    "user_role": 1,
    "assistant_role": 1,
    "said_near": 1.5,
    "said_on": 1,
    "happened_near": 1,
    "reranker": 2,
}
STRENGTH = 0.001
# Every signal keeps the sign that its reason gives it. The floors and ceilings keep what a passage says ahead
# of who said it and where, which is what differs most between kinds of chat.
BOUNDS = defaultdict(lambda: (0, None), question=(None, 0), dense=(1, None), keyword=(1.5, None))
BOUNDS |= {
    "user_role": (0, 2.5),
    "brevity": (0, 1.5),
    "anchor": (4.5, None),
    "latest": (1, None),
    "happened_near": (0.5, None),
    "speaker": (2.2, None),
    "opening": (0, 0.8),
}

GATE_STRENGTH = 0.00005
# A better match must never lower support.
GATE_BOUNDS = {
    "bias": (None, None),
    "lexical": (None, None),
    "size": (None, 0),
    "lexical_size": (None, 0),
    "unknown_entity": (None, 0),
    "lexical_term_share": (3, None),
}
MOST_WITHHELD = 0.04  # Of any set's answerable questions: under the promised 5%, with room for unseen data.
OFF_TOPIC = {
    "en": [
        "What is the capital of Australia?",
        "How do I reverse a linked list in Haskell?",
        "Write a limerick about a walrus.",
        "What is my blood type?",
        "Explain photosynthesis.",
        "How many moons does Jupiter have?",
        "What is the boiling point of nitrogen?",
        "Which submarine did I serve on?",
    ],
    "zh": [
        "光合作用的原理是什么？",
        "我的护照号码是多少？",
        "唐朝是哪一年建立的？",
        "木星有几颗卫星？",
        "写一首关于海象的诗。",
        "澳大利亚的首都是哪里？",
        "怎么用 Haskell 反转链表？",
        "液氮的沸点是多少度？",
        "解释一下量子纠缠。",
        "企鹅为什么不会飞？",
        "帮我翻译这句拉丁文谚语。",
        "我在哪艘潜艇上服过役？",
        "围棋的打劫规则是什么？",
        "火山是怎么形成的？",
        "《哈姆雷特》的作者是谁？",
    ],
}


def open_memory(config: Config) -> Memory:
    return Memory(config=config, embedder=CachedEmbedder(load_embedder(config)))


def conversations(task: str) -> Iterator[tuple[str, Conversation]]:
    for name in SETS:
        for conversation in tqdm(load_dataset(name, "dev").conversations, f"{task}: {name}", disable=None):
            yield name, conversation


def lookups(conversation: Conversation) -> Iterator[Question]:
    """Searches for a few words of a random turn, so that the weights also serve plain search of any role."""
    chance = random.Random(conversation.id)
    for turn in chance.sample(conversation.turns, min(len(conversation.questions), 8)):
        sentence = turn.text[slice(*chance.choice(sentences(turn.text) or [(0, 0)]))]
        words = sentence.split()
        start = chance.randrange(max(1, len(words) - 5))
        phrase = " ".join(words[start : start + 6]) if len(words) > 3 else sentence[:14]
        if len(terms(phrase)) > 2 and sum(phrase in other.text for other in conversation.turns) == 1:
            yield Question(turn.id, phrase, evidence=(turn.id,))


def fit_ranking(preset: str) -> dict:
    sets = defaultdict(list)
    for name, conversation in conversations("signals"):
        with open_memory(Config.load(preset)) as memory:
            memory.add_many(conversation.turns)
            memory.end_session(None)
            for group, questions in ((name, conversation.questions), ("lookups", lookups(conversation))):
                sets[group] += [
                    Labelled(
                        memory.signals(question.text, conversation.now(question)),
                        frozenset(question.evidence),
                    )
                    for question in questions
                    if question.evidence
                ]
    prior = {name: PRIOR.get(name, 0) for name in sets["lookups"][0].table.names if name not in UNFITTED}

    def fit(without: str | None = None) -> dict[str, float]:
        chosen = [questions for name, questions in sets.items() if name != without]
        return UNFITTED | fit_weights(chosen, prior, {name: BOUNDS[name] for name in prior}, STRENGTH)

    weights, rows = fit(), []
    for name in SETS:
        cache = SignalCache(sets[name])
        rows.append(
            (name, len(sets[name]), cache.recall(weights).mean(), cache.recall(fit(without=name)).mean())
        )
    table = pd.DataFrame(
        rows, columns=["dev_set", "n", "recall@10_fitted_on_all", "recall@10_set_left_out"]
    ).round(3)
    table.to_csv(RESULTS / f"fit-{preset}.csv", index=False)
    print(table.to_string(index=False))
    return {"weights": {"reranker": 0.0} | weights}


def without_evidence(conversation: Conversation, question: Question) -> list[Turn]:
    sessions = {turn.session for turn in conversation.turns if turn.id in question.evidence}
    return [turn for turn in conversation.turns if turn.session not in sessions]


def gate_cases(config: Config, name: str, conversation: Conversation) -> Iterator[dict]:
    """Cues for labelled questions, for off-topic ones, and for memories with and without the evidence."""
    chance = random.Random(conversation.id)

    def case(memory: Memory, group: str, question: Question, answerable: bool) -> dict:
        cues = memory.recall(question.text, budget=0, now=conversation.now(question)).cues
        return {"group": group, "answerable": answerable, **cues}

    answerable = [
        question for question in conversation.questions if question.answerable and question.evidence
    ]
    with open_memory(config) as memory:
        if len(conversation.questions) == len(answerable) == 1:
            memory.add_many(without_evidence(conversation, answerable[0]))
            yield case(memory, name, answerable[0], False)
        memory.add_many(conversation.turns)
        yield from (case(memory, name, question, question.answerable) for question in conversation.questions)
        if len(conversation.questions) > 1:
            yield from (
                case(memory, f"off topic, {conversation.language}", Question("", text), False)
                for text in OFF_TOPIC[conversation.language]
            )
    for question in chance.sample(answerable, min(len(answerable), 20)):
        with open_memory(config) as memory:
            others = [turn for turn in without_evidence(conversation, question) if turn.role == "user"]
            if memory.add_many(chance.sample(others, chance.choice([0, 1, 3, 10]))):
                yield case(memory, f"new memory, {conversation.language}", question, False)
            memory.add_many(turn for turn in conversation.turns if turn.id in question.evidence)
            yield case(memory, f"new memory, {conversation.language}", question, True)


def fit_gate(preset: str) -> dict:
    config = Config.load(preset).replace(reranker="")  # The gate does not read it.
    cases = pd.DataFrame(
        case for name, one in conversations("gate") for case in gate_cases(config, name, one)
    )
    cues = cases.drop(columns=["group", "answerable"])
    share = cases.groupby("group")["group"].transform("size") ** -0.5
    signs = np.where(cases["answerable"], 1, -1)[:, None] * cues.to_numpy()

    def loss(weights: np.ndarray) -> float:
        return (
            np.average(np.logaddexp(0, -signs @ weights), weights=share) + GATE_STRENGTH * weights @ weights
        )

    bounds = [GATE_BOUNDS.get(cue, (0, None)) for cue in cues]
    weights = pd.Series(minimize(loss, np.zeros(len(bounds)), bounds=bounds).x, cues.columns)

    def lowest_allowed(among: pd.Series) -> float:
        logits = (cues @ weights)[among & cases["answerable"]].groupby(cases["group"])
        large = logits.size() >= 1 / MOST_WITHHELD
        return logits.quantile(MOST_WITHHELD, interpolation="lower")[large].min()

    # Questions judged by their words get an intercept that gives them the same allowance as the rest.
    # One threshold for both would have to suit the less surely judged, and let everything through.
    lexical = cues["lexical"] > 0.5
    cut = lowest_allowed(~lexical)
    weights["lexical"] += cut - lowest_allowed(lexical) + 0.01
    withheld = (cues @ weights < cut).groupby([cases["group"], cases["answerable"]]).mean()
    print(withheld.unstack().round(3))
    return {"gate_threshold": round(float(expit(cut)) - 0.001, 3), "gate_weights": weights.round(3).to_dict()}


def main(arguments: list[str]) -> None:
    if arguments[:1] != ["--step"]:
        # A process for each step, since each must load what the one before it wrote.
        for preset in arguments or ["default", "accurate", "multilingual"]:
            for step in ("ranking", "gate"):
                subprocess.run([sys.executable, __file__, "--step", step, preset], check=True)
        return
    _, step, preset = arguments
    knobs = {"ranking": fit_ranking, "gate": fit_gate}[step](preset)
    fitted = read_toml(FITTED)
    fitted[preset] = fitted.get(preset, {}) | knobs
    FITTED.write_text(
        "# Written by eval/fit.py from the dev splits.\n\n" + tomli_w.dumps(fitted), encoding="utf-8"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
