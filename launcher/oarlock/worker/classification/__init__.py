"""What classifiers have in common, whatever they classify. Importing this imports no Paddle."""

from .label_cells import LabelCells, labels_in_cell
from .label_list import LABEL_FILES, LabelList, read_label_list
from .names import folded, label_of, likeness, number_in
from .review import unseen_label, unused_labels
from .scoring import class_scores, confusion, fit_temperature, log_softmax
from .task import ClassificationTask, Classified
from .texts.reader import LabelledText, TextReader
from .texts.task import TextClassificationTask

__all__ = [
    "LABEL_FILES",
    "ClassificationTask",
    "Classified",
    "LabelCells",
    "LabelList",
    "LabelledText",
    "TextClassificationTask",
    "TextReader",
    "class_scores",
    "confusion",
    "fit_temperature",
    "folded",
    "label_of",
    "labels_in_cell",
    "likeness",
    "log_softmax",
    "number_in",
    "read_label_list",
    "unseen_label",
    "unused_labels",
]
