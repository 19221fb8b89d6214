"""Refit the shipped weights on the dev splits: `python eval/scripts/fit.py [PRESET ...]`.

It writes memlab/presets/fitted.toml, and results/fit-PRESET.csv with each set's score when it is left out.
"""

import sys
from pathlib import Path

import tomli_w

from memlab import Config, tune
from memlab.config import PRESET_FOLDER, read_toml

SETS = ["locomo", "memora", "realmem", "lifebench", "bundled"]
FITTED = PRESET_FOLDER / "fitted.toml"
RESULTS = Path(__file__).parents[2] / "results"
# Where the fit starts. It gives each signal its sign, and its worth where the sets hold too few cases to say.
PRIOR = {"dense": 1.5, "keyword": 1.5, "tokens": 2, "speaker": 1}

for preset in sys.argv[1:] or ["default", "multilingual"]:
    start = Config.load(preset)
    start = start.replace(weights=dict.fromkeys(start.weights, 0) | PRIOR)
    tuned = tune(SETS, config=start, packing=False, leave_out=True)
    print(tuned)
    tuned.by_set.round(3).to_csv(RESULTS / f"fit-{preset}.csv")
    fitted = read_toml(FITTED) | {preset: {"weights": dict(tuned.config.weights)}}
    FITTED.write_text(f"# Written by eval/scripts/fit.py.\n\n{tomli_w.dumps(fitted)}", encoding="utf-8")
