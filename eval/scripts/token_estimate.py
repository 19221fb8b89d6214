"""How the default token estimate compares with a tokenizer's count, on dated turns and on Python source."""

import argparse
import sysconfig
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from memlab.eval.datasets import load_dataset
from memlab.language.terms import is_chinese
from memlab.language.tokens import estimate_tokens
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
    parser.add_argument("tokenizer", help="a model on the Hugging Face Hub, or a tokenizer.json file")
    parser.add_argument("--datasets", nargs="+", default=["bundled"])
    arguments = parser.parse_args()

    source = arguments.tokenizer
    tokenizer = Tokenizer.from_file(
        source if Path(source).is_file() else hf_hub_download(source, "tokenizer.json")
    )
    print("source,estimate_over_count,lowest,highest")
    for name, texts in samples(arguments.datasets).items():
        counts = [len(encoding) for encoding in tokenizer.encode_batch(texts, add_special_tokens=False)]
        estimates = list(map(estimate_tokens, texts))
        ratios = [estimate / count for estimate, count in zip(estimates, counts, strict=True)]
        print(f"{name},{sum(estimates) / sum(counts):.2f},{min(ratios):.2f},{max(ratios):.2f}")


if __name__ == "__main__":
    main()
