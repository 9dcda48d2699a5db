"""On a CPU, give a module's backbone the worker's fast operators. They compute the same."""

from functools import partial
from typing import Any

from oarlock.worker import Context, operators

from .classifier import Classifier


def apply(classifier: Classifier, context: Context) -> None:
    if not operators.are_wanted(context):
        return
    model = classifier.model
    operators.replace_image_layers(model)
    if classifier.is_transformer:
        operators.replace_basic_layers(model)
        for layer in model.sublayers():
            if hasattr(layer, "attend"):
                layer.attend = partial(_attend, layer.heads)
    # The head stays in float32, so that it is the same with stored features and without.
    vars(dict(model.named_sublayers())[classifier.head_name]).pop("forward", None)


def _attend(heads: int, query: Any, key: Any, value: Any) -> Any:
    images, tokens, _ = query.shape
    spans = [operators.Span(n * tokens, tokens, tokens) for n in range(images)]
    return operators.attention(query, key, value, heads, spans, 0)
