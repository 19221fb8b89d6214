"""Reports made straight from rows, so that a test can state every outcome."""

from memlab import Config
from memlab.eval.lineup import BUILT_INS
from memlab.eval.report import Report
from memlab.eval.rows import row_frame

# What each letter of a system's script stands for.
_ROWS = {
    "r": {"outcome": "correct", "reply": "Lisbon", "confidence": 0.9, "evidence_recall": 1.0},
    "w": {"outcome": "wrong", "reply": "Zanzibar", "confidence": 0.2, "evidence_recall": 0.0},
    "W": {"outcome": "wrong", "reply": "Zanzibar", "confidence": 0.99, "evidence_recall": 1.0},
    "a": {"outcome": "abstained", "reply": "I don't know.", "confidence": 0.95, "evidence_recall": 0.0},
    "c": {"truncated": True, "reply": "Well, let me", "evidence_recall": 1.0},
    "f": {"status": "failed", "reason": "the server is busy"},
    "1": {"evidence_recall": 1.0},
    "0": {"evidence_recall": 0.0},
}


def scripted(scripts, reader="word-reader", data="tiny", conversations=1, **columns):
    """A report with one letter for each question: r is right, w wrong, W wrong but sure, a an abstention,
    c a cut reply and f a failure; 1 and 0 are evidence alone. `columns` maps a column to values by system."""
    rows = [
        {"system": system, "profile": "", "dataset": data, "conversation": f"c{n % conversations}"}
        | {"question_id": f"q{n}", "language": "en", "category": "recall", "status": "scored"}
        | {"question": f"Where is number {n}?", "answers": ["Lisbon"], "evidence": ["t0"], "answerable": True}
        | {"context": f"what {system} recalled", "context_tokens": 100, "prompt_tokens": 120, "recall_ms": 1}
        | _ROWS[letter]
        | {"reply_outcome": _ROWS[letter].get("outcome")}
        | {name: values[system] for name, values in columns.items() if system in values}
        for system, script in scripts.items()
        for n, letter in enumerate(script)
    ]
    chosen = {"split": None, "language": None, "sample": None, "seed": 0}
    size = {"questions": max(map(len, scripts.values())), "conversations": conversations}
    manifest = {
        "run": "0123456789ab",
        "created": "2025-01-01T00:00:00+00:00",
        "machine": {"system": "Linux", "architecture": "x86_64", "cores": 2},
        "reader": reader and {"name": reader, "n_ctx": 4096},
        "judge": None,
        "live": False,
        "prompt_version": 1,
        "scoring_version": 1,
        "code": {"memlab": "0", "source": "0"},
        "dataset": {"name": data, "checksum": data, "credit": "", "notes": [], **size, **chosen},
        "systems": {
            name: {"kind": name if name in BUILT_INS else "custom", "knobs": Config().knobs()}
            for name in scripts
        },
        "projected_model": None,
    }
    return Report(row_frame(rows), manifest)
