"""A comparison's result, its tables and files, and its text, Markdown and HTML."""

from memlab.eval.report.files import check_folder
from memlab.eval.report.result import Report

__all__ = ["Report", "check_folder"]
