"""The systems under comparison: what each puts in front of the reader for a question."""
