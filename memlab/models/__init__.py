"""Embedders, rerankers and readers. Each module imports its runtime only when it is used."""
