"""Refit the shipped weights on the dev splits: `python eval/scripts/fit.py`.

It writes memlab/presets/fitted.toml, and for each data set a config with weights that were fitted without it.
`memlab reproduce --tables recall` scores those. LongMemEval is never fitted on.
"""

import random
from dataclasses import replace

import tomli_w

from memlab import Config, load_dataset, tune
from memlab.config import PRESET_FOLDER
from memlab.eval.datasets import Dataset, Question
from memlab.paths import shipped

SETS = ["locomo", "memora", "realmem", "lifebench", "bundled"]
DESIGNS_ONLY = ("similarity", "freshness", "decayed", "use")
# The sets hold too few vague references to weigh them, and their trick questions name the wrong speaker.
FLOORS = {"anchor": 4.0, "speaker": 1.6}
HIGHEST = 8.0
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
    """A few words of an assistant's turn, to find it by. Most labels are on users' turns, which would bury it."""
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


def rounded(config: Config) -> dict[str, dict[str, float]]:
    return {"weights": {name: round(weight, 2) for name, weight in config.weights.items()}}


prior = {name: 0.0 if name in DESIGNS_ONLY else FLOORS.get(name, 1.0) for name in Config().weights}
tuned = tune(
    [*map(with_all_evidence, SETS), lookups()],
    config=Config().replace(weights=prior),
    space={"weights": {name: (FLOORS.get(name, 0.0), HIGHEST) for name, weight in prior.items() if weight}},
    pull=2,
    leave_out=True,
    sample=400,
)
print(tuned.by_set[["dev_start", "dev_tuned"]].round(3))
heading = "# Written by eval/scripts/fit.py.\n\n"
(PRESET_FOLDER / "fitted.toml").write_text(heading + tomli_w.dumps({"default": rounded(tuned.config)}))
folder = shipped("eval") / "experiments" / "left-out"
folder.mkdir(exist_ok=True)
for name in SETS:
    (folder / f"{name}.toml").write_text(heading + tomli_w.dumps(rounded(tuned.left_out[name])))
