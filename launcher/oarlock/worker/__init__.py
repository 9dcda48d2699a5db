"""The worker runs inside a recipe's environment. This module is all that a recipe may import.

Importing it does not import Paddle. `from oarlock.worker import operators` does.
`from oarlock.worker import ernie` gives the loading of an ERNIE or a BERT, and
`oarlock.worker.classification` has what classifiers share.
"""

from oarlock.protocol.errors import Refused
from oarlock.protocol.files import atomic_file, file_sha256, json_sha256, read_json, write_json
from oarlock.protocol.findings import Finding, error, note, some_of, warning
from oarlock.protocol.folders import files_below, folder_entries, is_clutter
from oarlock.protocol.job import Base
from oarlock.protocol.spreadsheets import is_spreadsheet
from oarlock.protocol.suspects import WRONG_SHARE
from oarlock.protocol.tables import (
    SEPARATORS,
    Row,
    Table,
    column_named,
    find_separator,
    plain_number,
    split_rows,
    usual_width,
)
from oarlock.protocol.tables import parse as parse_table
from oarlock.protocol.views import (
    AudioView,
    ConfusionView,
    GalleryView,
    Mark,
    Passage,
    Picture,
    Sound,
    Sounds,
    SpansView,
    TableView,
)

from .data.columns import (
    UnusedColumn,
    chosen_column,
    column_title,
    headed,
    is_heading,
    unused_columns,
)
from .data.json_values import JsonValue, json_in, json_start, json_values
from .data.label_lists import ListedLabel, listed_labels, numbered_labels
from .data.label_studio import STUDIO_COLUMNS, StudioTask, is_studio_task, studio_tasks
from .data.language import language_of
from .data.other_formats import OtherFormat, other_format, packed_formats
from .data.predictions import model_labels, predictions_in
from .data.splits import named_splits, split_named
from .data.text import read_lines, read_table, readable_names, table_lines, undecodable
from .exporting.graphs import compiled
from .sdk.auditing import Judgement, Suspect, class_suspects, judge_labels
from .sdk.batch_spec import BatchSpec, Field
from .sdk.cache import Computed, Entry, Keyed
from .sdk.context import Context
from .sdk.examples import BadRecord, Example, Preview
from .sdk.export_spec import Export, Int8, Network, Probe, Script
from .sdk.imbalance import ClassBalance
from .sdk.linear_heads import fold_numbers, held_out_probabilities
from .sdk.reporting import (
    add_view,
    precision_recall_f1,
    save_spectrogram,
    save_table,
    save_thumbnail,
)
from .sdk.scores import Mean, Scores, Share
from .sdk.task import Snapshot, Start, Task
from .upstream import blank_weights, defer_packages
from .weights.heads import relabelled
from .weights.pickles import read_parameters, read_pickle, stored_array
from .weights.shards import find_weights, read_weights
from .weights.tensors import Array, Tensors, fit_tensors, load_weights, read_safetensors, weights_of

__all__ = [
    "SEPARATORS",
    "STUDIO_COLUMNS",
    "WRONG_SHARE",
    "Array",
    "AudioView",
    "BadRecord",
    "Base",
    "BatchSpec",
    "ClassBalance",
    "Computed",
    "ConfusionView",
    "Context",
    "Entry",
    "Example",
    "Export",
    "Field",
    "Finding",
    "GalleryView",
    "Int8",
    "JsonValue",
    "Judgement",
    "Keyed",
    "ListedLabel",
    "Mark",
    "Mean",
    "Network",
    "OtherFormat",
    "Passage",
    "Picture",
    "Preview",
    "Probe",
    "Refused",
    "Row",
    "Scores",
    "Script",
    "Share",
    "Snapshot",
    "Sound",
    "Sounds",
    "SpansView",
    "Start",
    "StudioTask",
    "Suspect",
    "Table",
    "TableView",
    "Task",
    "Tensors",
    "UnusedColumn",
    "add_view",
    "atomic_file",
    "blank_weights",
    "chosen_column",
    "class_suspects",
    "column_named",
    "column_title",
    "compiled",
    "defer_packages",
    "error",
    "file_sha256",
    "files_below",
    "find_separator",
    "find_weights",
    "fit_tensors",
    "fold_numbers",
    "folder_entries",
    "headed",
    "held_out_probabilities",
    "is_clutter",
    "is_heading",
    "is_spreadsheet",
    "is_studio_task",
    "json_in",
    "json_sha256",
    "json_start",
    "json_values",
    "judge_labels",
    "language_of",
    "listed_labels",
    "load_weights",
    "model_labels",
    "named_splits",
    "note",
    "numbered_labels",
    "other_format",
    "packed_formats",
    "parse_table",
    "plain_number",
    "precision_recall_f1",
    "predictions_in",
    "read_json",
    "read_lines",
    "read_parameters",
    "read_pickle",
    "read_safetensors",
    "read_table",
    "read_weights",
    "readable_names",
    "relabelled",
    "save_spectrogram",
    "save_table",
    "save_thumbnail",
    "some_of",
    "split_named",
    "split_rows",
    "stored_array",
    "studio_tasks",
    "table_lines",
    "undecodable",
    "unused_columns",
    "usual_width",
    "warning",
    "weights_of",
    "write_json",
]
