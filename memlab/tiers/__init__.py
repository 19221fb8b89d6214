"""The three tiers in RAM, and what moves between them."""
