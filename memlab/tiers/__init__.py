"""The three tiers, and what moves between them."""
