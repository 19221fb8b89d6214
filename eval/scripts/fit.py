"""Refit the shipped weights on the dev splits: `python eval/scripts/fit.py`.

It writes memlab/presets/fitted.toml, and for each data set a config with weights that were fitted without it.
`memlab reproduce --tables recall` scores those. LongMemEval is never fitted on.
"""

import math
import random
from dataclasses import replace
from pathlib import Path

import tomli_w

from memlab import Config, cache_signals, load_dataset
from memlab.config import PRESET_FOLDER
from memlab.eval.datasets import Dataset, Question
from memlab.eval.tuning.fitting import Fitter
from memlab.paths import shipped

SETS = ["locomo", "memora", "realmem", "lifebench", "bundled"]
DESIGNS_ONLY = ("similarity", "freshness", "decayed", "use")
# The sets hold too few vague references to weigh them, and their trick questions name the wrong speaker.
# Their dated questions are mostly Chinese, where dates count triple, which leaves English too little.
FLOORS = {"anchor": 4.0, "speaker": 1.6, "said_near": 3.0}
PULL = 2
LOOKUPS = 40  # For each conversation.


def with_all_evidence(name: str) -> Dataset:
    """An unanswerable question's evidence counts too: a model needs it to see that there is no answer."""
    data = load_dataset(name)
    conversations = [
        replace(one, questions=tuple(replace(q, answers=None) for q in one.questions if q.evidence))
        for one in data.conversations
    ]
    return replace(data, conversations=tuple(conversations))


def lookups() -> Dataset:
    """A few words of an assistant's turn, to find it by. Labels on users' turns alone would bury it."""
    data, rng, conversations = load_dataset("bundled"), random.Random(0), []
    for one in (one for one in data.conversations if one.language == "en"):
        replies = [turn for turn in one.turns if turn.role == "assistant" and len(turn.text.split()) > 12]
        questions = []
        for turn in rng.sample(replies, min(LOOKUPS, len(replies))):
            start = rng.randrange(len(words := turn.text.split()) - 10)
            asked = " ".join(rng.sample(words[start : start + 10], 6))
            questions.append(Question(f"lookup-{turn.id}", asked, None, (turn.id,)))
        conversations.append(replace(one, id=f"lookups-{one.id}", questions=tuple(questions)))
    return replace(data, name="lookups", conversations=tuple(conversations))


def save(path: Path, weights: dict[str, float], preset: str | None = None) -> None:
    knobs = {"weights": {name: round(weight, 2) for name, weight in (prior | weights).items()}}
    text = tomli_w.dumps({preset: knobs} if preset else knobs)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"# Written by eval/scripts/fit.py.\n\n{text}", encoding="utf-8")


# This is the fit of `tune`, without its last step: the start is only a prior, and is never worth keeping.
prior = {name: 0.0 if name in DESIGNS_ONLY else FLOORS.get(name, 1.0) for name in Config().weights}
sets = [*map(with_all_evidence, SETS), lookups()]
signals = cache_signals(sets, "dev", config=Config().replace(weights=prior), sample=400)
fitter = Fitter(signals, signals.answerable, [*signals.asked.sets.values()])
fit = fitter.fit({name: (FLOORS.get(name, 0.0), math.inf) for name, weight in prior.items() if weight}, PULL)
save(PRESET_FOLDER / "fitted.toml", fit.weights, "default")
for name, weights in zip(SETS, fit.by_fold, strict=False):
    save(shipped("eval") / "experiments" / "left-out" / f"without-{name}.toml", weights)
print(fit.weights)
