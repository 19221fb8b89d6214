"""A comparison's result, its tables, and its text, Markdown and HTML."""

from memlab.eval.report.result import Report

__all__ = ["Report"]
