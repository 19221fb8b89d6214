"""Labelled data sets: public ones by name, the bundled one, and users' own."""

from memlab.eval.datasets.dataset import Conversation, Dataset, Moment, Question
from memlab.eval.datasets.labels import label
from memlab.eval.datasets.loading import NAMES, load_dataset

__all__ = ["NAMES", "Conversation", "Dataset", "Moment", "Question", "label", "load_dataset"]
