"""Write docs/knobs.md from `Config` and the signals: `python eval/knob_reference.py`."""

import dataclasses
import json
from pathlib import Path

from memlab.config import Config
from memlab.knobs import Weights
from memlab.retrieval.signals import SIGNALS

PAGE = Path(__file__).parents[2] / "docs" / "knobs.md"

INTRODUCTION = """# Knobs

<!-- Written by eval/knob_reference.py. -->

Every knob is a field of the frozen `Config`. Ingest knobs shape what is stored. Query and answer knobs can
change on an open memory, with no new ingest.

```python
from memlab import Config, Memory

config = Config.load("default").replace({"weights.freshness": 0.5}, budget=600)
config.save("memory.toml")
memory = Memory(config="memory.toml").configure(max_turns=5)
```

A TOML file may name only the knobs that it changes, and start from another preset with `preset = "accurate"`.
Commands take `--config FILE` and `--set KNOB=VALUE`."""


def reference() -> str:
    lines = [INTRODUCTION]
    for stage in ("ingest", "query", "answer"):
        lines += ["", f"## {stage.title()}", "", "| knob | default | meaning |", "|---|---|---|"]
        for knob in dataclasses.fields(Config):
            if knob.metadata["stage"] == stage:
                default = "fitted" if isinstance(knob.default, Weights) else f"`{json.dumps(knob.default)}`"
                choices = ", ".join(f"`{choice}`" for choice in knob.metadata["one_of"])
                lines.append(
                    f"| `{knob.name}` | {default} | {knob.metadata['doc']}{choices and ' Takes '}{choices} |"
                )
    lines += ["", "## Signals", "", "Each has the knob `weights.NAME`.", ""]
    lines += ["| signal | default | accurate | multilingual | meaning |", "|---|---|---|---|---|"]
    meanings = {name: function.__doc__ for name, function in SIGNALS.items()}
    meanings["reranker"] = "The cross-encoder's logit, in tens, for the best `rerank_depth` candidates."
    meanings["update"] = "What a fact's replacement lacks to rank beside it, unless the past is asked about."
    for name, meaning in meanings.items():
        weights = (
            f"{Config.load(preset).weights[name]:g}" for preset in ("default", "accurate", "multilingual")
        )
        lines.append(f"| `{name}` | {' | '.join(weights)} | {meaning} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
