"""How the default token estimate compares with a tokenizer's count, on dated turns and on Python source."""

import argparse
import sysconfig
from pathlib import Path

from memlab.eval.datasets import load_dataset
from memlab.language.terms import is_chinese
from memlab.language.tokens import estimate_tokens
from memlab.models.readers import load_reader
from memlab.retrieval.rendering import render_turns

TURNS_IN_CONTEXT = 20
CONTEXTS = 200


def samples(datasets: list[str]) -> dict[str, list[str]]:
    """For each source, texts of about a context's size."""
    texts: dict[str, list[str]] = {}
    for name in datasets:
        turns = [turn for conversation in load_dataset(name).conversations for turn in conversation.turns]
        starts = range(0, len(turns), TURNS_IN_CONTEXT)[:CONTEXTS]
        for text in (render_turns(turns[start : start + TURNS_IN_CONTEXT]) for start in starts):
            texts.setdefault(f"{name} {'zh' if is_chinese(text) else 'en'}", []).append(text)
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts["python"] = [module.read_text(encoding="utf-8")[-4000:] for module in modules]
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="+", help="reader specs; a GGUF file needs only its vocabulary")
    parser.add_argument("--datasets", nargs="+", default=["bundled"])
    arguments = parser.parse_args()

    sources = samples(arguments.datasets)
    print("tokenizer,source,estimate_over_count,lowest,highest")
    for spec in arguments.readers:
        count_tokens = load_reader(spec).count_tokens
        for name, texts in sources.items():
            counts, estimates = list(map(count_tokens, texts)), list(map(estimate_tokens, texts))
            ratios = [estimate / count for estimate, count in zip(estimates, counts, strict=True)]
            overall = sum(estimates) / sum(counts)
            print(f"{Path(spec).stem},{name},{overall:.2f},{min(ratios):.2f},{max(ratios):.2f}")


if __name__ == "__main__":
    main()
