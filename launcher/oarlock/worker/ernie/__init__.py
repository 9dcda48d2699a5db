"""Load an ERNIE, or a BERT in its architecture, for any recipe in the paddlenlp environment.

Importing this does not import Paddle, so a recipe can use it at the top of its task.
"""

from .checkpoint import Checkpoint, read_checkpoint
from .coverage import coverage_findings
from .exporting import export_files, export_network, script_cases
from .loading import Pretrained, inference_if_wanted, load, packed_if_wanted
from .network import create_model, default_lr, fit_weights
from .sentence_model import SentenceModel
from .tokenizer import create_tokenizer

__all__ = [
    "Checkpoint",
    "Pretrained",
    "SentenceModel",
    "coverage_findings",
    "create_model",
    "create_tokenizer",
    "default_lr",
    "export_files",
    "export_network",
    "fit_weights",
    "inference_if_wanted",
    "load",
    "packed_if_wanted",
    "read_checkpoint",
    "script_cases",
]
