"""The hub_image recipe. Modules that import Paddle are imported where they are first needed."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from oarlock.worker import (
    Array,
    BadRecord,
    Base,
    BatchSpec,
    Context,
    Example,
    Export,
    Field,
    GalleryView,
    Keyed,
    Preview,
    Snapshot,
    Start,
    Suspect,
    Tensors,
    file_sha256,
    json_sha256,
    load_weights,
    warning,
)
from oarlock.worker.classification import ClassificationTask, Classified, unused_labels

from . import auditing, views
from .data import dataset, layouts, unused
from .data.dataset import Photo
from .data.features import StoredFeatures
from .pixels import images

if TYPE_CHECKING:
    from .model.backbone import Backbone
    from .model.classifier import Classifier
    from .model.familiarity import Familiarity
    from .model.hub_module import Module
    from .model.loading import ImageLoader

_SCORED_AT_ONCE = 8
_COLOURS = 3
# The head trains as if an image's features added up to this, without their signs. Adam moves each
# weight by about the rate, so a step moves a logit by at most this many times the rate.
_USUAL_FEATURE_SUM, _MEASURED = 50, 256


class HubImageTask(ClassificationTask[Photo]):
    unit = "images"
    unpacks_archives = True
    layout_advice = layouts.ADVICE
    shown_mistakes = 12

    module: "Module"
    classifier: Keyed["Classifier"]
    loader: "ImageLoader"
    frozen: Keyed["Backbone"]
    weights: Tensors
    backbone: list[str]  # the names of all tensors but the head's
    _backbone_tensors: dict[str, Any]
    familiarity: "Familiarity"
    # Whether the stored features still hold; None until that has been looked at in this phase.
    _is_untouched: bool | None = None

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._dataset = dataset.Dataset(context)
        self._features = StoredFeatures()
        self._files: list[Path] = []  # in the order in which they are prepared
        self._image_size = context.config.task["image_size"]

    def find_splits(self, path: Path) -> dict[str, Path]:
        return self._dataset.find_splits(path)

    def read(self, path: Path) -> Iterator[Example[Photo] | BadRecord]:
        return self._dataset.read(path)

    def review(self, given: Mapping[str, Sequence[Example[Photo]]]) -> None:
        super().review(given)
        lists = self._dataset.lists
        self.context.report(*unused.images(lists.images))
        for label_list in lists.label_lists.found.values():
            self.context.report(*unused_labels(label_list, self.classes, "image"))
        self._files = [one.item.file for one in self.examples]

    def preview(self, example: Example[Photo]) -> Preview:
        return Preview(dataset.shown(example), label=example.item.label)

    def describe(self, items: Sequence[Photo]) -> str:
        return f"{super().describe(items)}; {dataset.describe_sizes(items)}"

    def check_base(self, base: Base) -> tuple[Sequence[Path], Sequence[str]]:
        from .model import fast_operators, from_base
        from .model.backbone import Backbone
        from .model.loading import ImageLoader

        start = from_base.from_base(Path(base.path), self.classes, self.context, self._image_size)
        self.module, self.weights, self.backbone = start.module, start.weights, start.backbone
        fast_operators.apply(start.classifier, self.context)
        others = _layers_beside(start.head, self.backbone)
        self.layer_groups = {"head": [start.head], "backbone": others}
        digest = json_sha256([sorted(map(file_sha256, self.module.files)), self._image_size])
        self.classifier = self.context.with_machine(digest, start.classifier)
        self.loader = ImageLoader(start.classifier, self.context, self._dataset.copies.read)
        backbone = Backbone(start.classifier, self.loader, self._twin, self._files, self.context)
        self.frozen = Keyed([self.classifier.key, self.loader.side], backbone)
        if self.classes:  # else nothing will be trained
            self._warn_of_unused_augmentation()
        return self.module.files, list(self.weights)

    def adopt(self, tuned: Base, given: Mapping[str, Sequence[Example[Photo]]]) -> None:
        self.review_new_data(given)
        self._files = [one.item.file for one in self.examples]
        self.classes, self._image_size = [], 0  # so the module keeps its own
        self.check_base(tuned)
        self.classes = self.module.labels

    def features(self, example: Example[Photo]) -> Photo:
        from .model.backbone import stored_features

        photo = example.item
        return replace(photo, features=stored_features(photo.file, self.frozen, self.context))

    def after_stage(self, stage: str, examples: Sequence[Example[Photo]]) -> None:
        self.frozen.value.close()

    def build(self, items: Sequence[Photo]) -> Start:
        classifier = self.classifier.value
        load_weights(classifier.model, self.weights)
        self.balance = self.balance_of(items)
        scale = _feature_scale(self._features.of(items[:_MEASURED]))
        self.input_scales = {f"{classifier.head_name}.weight": scale}
        state = classifier.model.state_dict()  # which takes too long to make at each step
        self._backbone_tensors = {name: state[name] for name in self.backbone}
        self._is_untouched = None
        return Start(classifier.model)

    def default_share(self, phase: str) -> float:
        """A frozen transformer is hard to beat, and an epoch through it is slow."""
        has_others = any(one.share for one in self.context.config.train.phases.values())
        return 0 if self.classifier.value.is_transformer and has_others else 1

    def item_loader(self, model: Any) -> Callable[[Photo, int], Photo] | None:
        return None if self._trains_on_features() else self._load

    def loss(self, model: Any, items: Sequence[Photo]) -> Mapping[str, Any]:
        classifier, settings = self.classifier.value, self.context.config.task
        if self._trains_on_features():
            batch = self._batch(self._features.of(items), items, classifier.head_width)
            logits = classifier.head_logits(batch["inputs"])
        else:
            batch = self._batch(list(map(self._pixels, items)), items, _COLOURS)
            logits = classifier.logits_of(batch["inputs"])
        smoothing = settings["label_smoothing"]
        return {"cross_entropy": self.balance.cross_entropy(logits, batch["labels"], smoothing)}

    def logits(self, model: Any, items: Sequence[Photo]) -> Array:
        classifier = self.classifier.value
        if self._is_untouched or self._has_base_backbone():
            return np.asarray(classifier.head_logits(self._features.of(items)).numpy())
        held = (self._batch(*batch, _COLOURS) for batch in self._in_batches(items))
        return np.concatenate([classifier.logits_of(one["inputs"]).numpy() for one in held])

    def identify(self, example: Example[Photo]) -> dict[str, Any]:
        return {"file": str(example.item.file)}

    def view_of(
        self, results: Sequence[Classified[Photo]], title: str, caption: str, folder: Path
    ) -> GalleryView:
        return GalleryView(title, views.pictures(results, folder, self._picture), caption)

    def calibrate(self, model: Any, train: Sequence[Photo], dev: Sequence[Photo]) -> None:
        from .model import familiarity

        classifier, is_frozen = self.classifier.value, self._has_base_backbone()

        def features_of(photos: Sequence[Photo]) -> Array:
            if is_frozen:
                return np.stack(self._features.of(photos))
            batches = (np.stack(pixels) for pixels, _ in self._in_batches(photos))
            return np.concatenate(list(map(classifier.features_of_batch, batches)))

        self.context.activity("summing up what the training images are like")
        head = classifier.head_name
        self.familiarity = familiarity.fit(head, features_of, train, dev, is_frozen=is_frozen)

    def package(self, model: Any, best: Snapshot, folder: Path) -> None:
        self.module.write(folder, self.classes, best.weights)
        self.familiarity.write(folder)

    def predict(
        self, model_folder: Path, inputs: Sequence[str], output_folder: Path
    ) -> Iterator[dict[str, Any]]:
        from .model import delivered

        yield from delivered.load(model_folder, self.context).predict(inputs)

    def audit(self, examples: Sequence[Example[Photo]]) -> Iterator[Suspect]:
        return auditing.suspects(examples, self._picture, self.context)

    def probe(self, example: Example[Photo]) -> Array:
        return images.small_copy(self._picture(example.item.file))

    def stand_ins(self) -> Sequence[Array]:
        return images.patterns()

    def export(self, model_folder: Path, probes: Sequence[Any]) -> Export:
        from . import exporting

        return exporting.declare(model_folder, probes, self.context)

    def _warn_of_unused_augmentation(self) -> None:
        config = self.context.config
        is_tuned = any(
            self.default_share(name) if phase.share is None else phase.share
            for name, phase in config.train.phases.items()
            if "backbone" not in phase.frozen
        )
        is_used = {"always": True, "auto": is_tuned, "never": False}[config.task["augment"]]
        for key in ("rotation", "colour_jitter"):
            if config.task[key] and not is_used:
                message = f"task.{key} has no effect, because no phase varies the images"
                fix = "Set task.augment=always, or auto with train.phases.backbone.share=1."
                self.context.report(warning("augmentation-unused", message, fix))

    def _twin(self) -> Any:
        model = self.module.construct(self.classes)
        load_weights(model, self.weights)
        return model

    def _batch(self, inputs: list[Array], items: Sequence[Photo], channels: int) -> Tensors:
        """Check a batch of pixels or features. Features have a size only for a convolution."""
        shape = ("images", channels, "height", "width")[: inputs[0].ndim + 1]
        labels = Field("int64", ("images",), 0, len(self.classes))
        spec = BatchSpec({"inputs": Field("float32", shape), "labels": labels})
        return self.context.hold(spec, inputs=inputs, labels=self.class_ids(items))

    def _picture(self, file: Path) -> Image.Image:
        """For a thumbnail."""
        return self._dataset.copies.read(file, images.USUAL_SIDE)

    def _load(self, photo: Photo, seed: int) -> Photo:
        is_varied = self.context.config.task["augment"] != "never"
        return replace(photo, loaded=self.loader.begin(photo.file, seed if is_varied else None))

    def _pixels(self, photo: Photo) -> Array:
        if photo.loaded is None:  # the trial measures memory on such a one
            return self._pixels(self._load(photo, random.getrandbits(31)))
        return self.loader.finish(photo.loaded)

    def _in_batches(self, items: Sequence[Photo]) -> Iterator[tuple[list[Array], list[Photo]]]:
        """Batches for scoring, loaded ahead. A module need not crop all images to one size."""
        pairs = zip(self.loader.each(one.file for one in items), items, strict=True)
        for _, alike in groupby(pairs, lambda pair: pair[0].shape):
            while batch := list(islice(alike, _SCORED_AT_ONCE)):
                yield [pixels for pixels, _ in batch], [photo for _, photo in batch]

    def _trains_on_features(self) -> bool:
        if not all(tensor.stop_gradient for tensor in self._backbone_tensors.values()):
            self._is_untouched = None
            return False
        if self._is_untouched is None:
            self._is_untouched = self._has_base_backbone()
        return self._is_untouched and self.context.config.task["augment"] != "always"

    def _has_base_backbone(self) -> bool:
        tensors = self._backbone_tensors.items()
        return all(np.array_equal(one.numpy(), self.weights[name]) for name, one in tensors)


def _feature_scale(features: Sequence[Array]) -> float:
    sums = [float(np.abs(one).sum()) for one in features]
    usable = [one for one in sums if 0 < one < np.inf]
    return float(np.median(usable)) / _USUAL_FEATURE_SUM if usable else 1.0


def _layers_beside(head: str, tensors: Sequence[str]) -> list[str]:
    """The largest layers that hold these tensors without holding the head."""

    def outermost(name: str) -> str:
        parts = name.split(".")
        prefixes = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
        return next(prefix for prefix in prefixes if not head.startswith(f"{prefix}."))

    return sorted(set(map(outermost, tensors)))
