"""Ranked turns with their scores, apart from the scope that they came from."""

from dataclasses import dataclass, field

import numpy as np

from memlab.records import Hit, Turn


@dataclass(frozen=True)
class Shortlist:
    """A row per turn. Hits are made on request: most callers of `recall` never read its hundred or more."""

    turns: list[Turn] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)  # Each turn's best passage.
    scores: list[float] = field(default_factory=list)
    signal_names: list[str] = field(default_factory=list)
    signals: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)), compare=False)
    index: str = "none"

    def hits(self) -> list[Hit]:
        hits = []
        rows = zip(self.turns, self.spans, self.scores, self.signals.tolist(), strict=True)
        for turn, (start, stop), score, values in rows:
            said = (turn.id, turn.text, turn.role, turn.speaker, turn.session, turn.time)
            signals = dict(zip(self.signal_names, values, strict=True))
            hits.append(Hit(*said, score, passage=turn.text[start:stop], signals=signals, index=self.index))
        return hits
