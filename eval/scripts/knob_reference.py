"""Write docs/knobs.md from `Config` and the signals: `python eval/scripts/knob_reference.py`."""

import dataclasses
import json
import tomllib
from pathlib import Path

from memlab.config import STARTING_KNOBS, Config
from memlab.knobs import Weights
from memlab.retrieval.signals import SIGNALS

PAGE = Path(__file__).parents[2] / "docs" / "knobs.md"
ADVICE = Path(__file__).with_name("knob_advice.toml")

INTRODUCTION = """# Knobs

<!-- Written by eval/scripts/knob_reference.py. -->

A knob is one setting of the memory, and each is a field of the frozen `Config`. Most people need only the
ten in the first table. [`memlab tune`](tuning.md) can choose values for you from your own chats.

```python
from memlab import Config, Memory

config = Config.load("default").replace({"weights.freshness": 0.5}, budget=600)
config.save("memory.toml")
memory = Memory(config="memory.toml").configure(max_turns=5)
```

A TOML file need name only the knobs that it changes. It starts from the default, or from another preset
with a line such as `preset = "accurate"`. Commands take `--config FILE` and `--set KNOB=VALUE`.

Knobs that are marked *ingest* shape what is stored, so they are fixed when a memory is opened.
`configure` changes any of the others on an open memory. A file from an earlier release may name knobs
that no longer exist, and those are ignored.

[Concepts](concepts.md) explains the terms in the tables, such as the tiers L1 to L3, the profile, episodes
and support."""

SIGNALS_INTRODUCTION = """## Signals

A turn's score is the sum of its signals, each times its weight, the knob `weights.NAME`. Raise a weight
when the turns that you miss have more of that signal than the turns that beat them; `context.frame()` shows
both. The last four have a weight of 0 by default; the [design presets](designs.md) use them.

| signal | weight | meaning |
|---|---|---|"""


def reference() -> str:
    knobs = {knob.name: knob for knob in dataclasses.fields(Config)}
    sections = tomllib.loads(ADVICE.read_text(encoding="utf-8"))
    advised = [name for advice in sections.values() for name in advice]
    assert sorted(advised) == sorted(knobs), set(advised) ^ set(knobs)
    assert set(sections["Start with these"]) == set(STARTING_KNOBS)
    lines = [INTRODUCTION]
    for title, advice in sections.items():
        lines += [
            "",
            f"## {title}",
            "",
            "| knob | default | meaning | when to change it |",
            "|---|---|---|---|",
        ]
        for name, when in advice.items():
            knob = knobs[name]
            default = (
                "[fitted](#signals)" if isinstance(knob.default, Weights) else f"`{json.dumps(knob.default)}`"
            )
            choices = ", ".join(f"`{choice}`" for choice in knob.metadata["one_of"])
            meaning = knob.metadata["doc"] + (f" It takes {choices}." if choices else "")
            stage = " (*ingest*)" * (knob.metadata["stage"] == "ingest")
            lines.append(f"| `{name}`{stage} | {default} | {meaning} | {when} |")
    lines += ["", SIGNALS_INTRODUCTION]
    lines += [
        f"| `{name}` | {Config().weights[name]:g} | {signal.__doc__} |" for name, signal in SIGNALS.items()
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
