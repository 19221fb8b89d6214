"""Whether a reply is correct, wrong or an abstention: by rule, or with a model as judge."""

from memlab.eval.scoring.rules import ABSTENTION, SCORING_VERSION, Score, score

__all__ = ["ABSTENTION", "SCORING_VERSION", "Score", "score"]
