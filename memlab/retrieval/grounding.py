"""The answer check."""

from memlab.language.terms import terms


def grounding(answer: str, question: str, context: str) -> float:
    new = set(terms(answer)) - set(terms(question))
    return len(new & set(terms(context))) / len(new) if new else 0.0
