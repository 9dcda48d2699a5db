"""What a recipe's code provides: only the parts that differ from one task to the next."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic

from oarlock.protocol.job import Base
from oarlock.worker.weights.tensors import Array, Tensors

from .auditing import Suspect
from .context import Context
from .dev_outputs import DevOutputs
from .examples import BadRecord, Example, Item, Preview
from .export_spec import Export, Probe

# Paddle's types; they cannot be imported here, because reading data must not import Paddle.
Layer = Any
Tensor = Any


@dataclass(frozen=True)
class Start:
    """A model that holds the base's weights, and the base's Adam state if it has one."""

    model: Layer
    moments: Tensors = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.model.eval()  # for a recipe that predicts with it; training sets the mode at each step


@dataclass(frozen=True)
class Snapshot:
    """A model's state at one step. Moments are keyed "<parameter name>/<slot>"."""

    weights: Tensors
    moments: Tensors
    step: int
    epoch: int


class Task(ABC, Generic[Item]):
    """A recipe's code. docs/recipes.md gives the order in which its methods are called."""

    unit: ClassVar[str] = "examples"
    # Whether `find_splits` and `read` get what an archive holds, in place of the archive.
    unpacks_archives: ClassVar[bool] = False
    # Layers that a phase may name although some bases lack them.
    optional_layers: ClassVar[tuple[str, ...]] = ()
    # Stages that may take several examples at once. Of the context, they use only the cache.
    threaded_stages: ClassVar[tuple[str, ...]] = ()

    def __init__(self, context: Context) -> None:
        self.context = context
        # Names that a phase may use for layers whose own names depend on the base.
        self.layer_groups: dict[str, list[str]] = {}
        # By a weight's name. It is trained as if its inputs had been divided by this number.
        self.input_scales: dict[str, float] = {}
        self.dev_outputs = DevOutputs()  # behind `evaluate_once` and `compute_once`

    # Reading the data

    def find_splits(self, path: Path) -> dict[str, Path]:
        """What data.path holds: "train", and any "dev" and "test"."""
        return {"train": path}

    @abstractmethod
    def read(self, path: Path) -> Iterator[Example[Item] | BadRecord]:
        """Every record at `path`, without importing Paddle. Raise `Refused` if none can be read."""

    def review(self, given: Mapping[str, Sequence[Example[Item]]]) -> None:
        """Report what shows only once every split has been read."""

    def review_training(self, items: Sequence[Item]) -> None:
        """Report what shows in the items that are left once the dev split is held out."""

    @abstractmethod
    def labels(self, items: Sequence[Item]) -> list[str]:
        """The entity types, classes or speakers."""

    def preview(self, example: Example[Item]) -> Preview:
        """How an example is shown among the first records, and which labels it counts for."""
        return Preview(example.name)

    def describe(self, items: Sequence[Item]) -> str:
        """A few words on the data, to follow its counts."""
        return ""

    # Loading the base

    def language(self, items: Sequence[Item]) -> str:
        """The data's language, which picks from the recipe's `default_base`."""
        return "any"

    @abstractmethod
    def check_base(self, base: Base) -> tuple[Sequence[Path], Sequence[str]]:
        """Read the whole base or raise `Refused`. Return its files and its parameters' names."""

    def adopt(self, tuned: Base, given: Mapping[str, Sequence[Example[Item]]]) -> None:
        """Take a delivered model to score new data with, in place of `review` and `check_base`.

        `build` must then give that very model, with its own labels.
        """
        self.review({"train": [example for examples in given.values() for example in examples]})
        self.check_base(tuned)

    def admit(self, example: Example[Item]) -> None:
        """After `adopt`: raise `BadRecord` if the delivered model cannot score this example."""

    # Preparing. Each of the recipe's own stages is a method of that name, which takes an
    # `Example[Item]`, works through `context.cache`, and returns an `Item` or raises `BadRecord`.

    def after_stage(self, stage: str, examples: Sequence[Example[Item]]) -> None:
        """Report what shows only once one of the recipe's own stages has seen every example."""

    # Training

    @abstractmethod
    def build(self, items: Sequence[Item]) -> Start:
        """The model at its start, ready to learn these training items."""

    def default_lr(self) -> float | None:
        """The rate for this base, where train.lr is null."""
        return None

    def default_batch_size(self) -> int | None:
        """The size for this base, where train.batch_size is null."""
        return None

    def default_share(self, phase: str) -> float | None:
        """A phase's share for this base, where it is null."""
        return None

    def training_parts(self, item: Item) -> Sequence[Item]:
        """What a batch holds of an item: itself, or the windows of a long one."""
        return [item]

    def length(self, item: Item) -> int:
        """An item's size. Items of similar size are batched together."""
        return 1

    def item_loader(self, model: Layer) -> Callable[[Item, int], Item] | None:
        """A function that reads and augments an item, in a thread and a step ahead of `loss`.

        Its result must depend only on the item and the seed that it is given, and it must not use
        Paddle. This is asked at each step, and the answer must be the same throughout a phase.
        """
        return None

    @abstractmethod
    def loss(self, model: Layer, items: Sequence[Item]) -> Mapping[str, Tensor]:
        """The terms whose sum is minimised. Each is a mean."""

    def loss_count(self, term: str, items: Sequence[Item]) -> float:
        """How many values that mean is over, so that micro-batches add up to their batch."""
        return len(items)

    # Scoring, with the model in evaluation mode

    @abstractmethod
    def evaluate(self, model: Layer, items: Sequence[Item]) -> Mapping[str, float]:
        """Metrics by their bare names, the recipe's main one among them."""

    def assess(
        self, model: Layer, examples: Sequence[Example[Item]], folder: Path, split: str, moment: str
    ) -> Mapping[str, float]:
        """Evaluate in full, and write outputs for people to judge into `folder`.

        `moment` is "before" or "after" training. What `add_view` puts there is in the report.
        Return `Scores` to get intervals, and comparisons with other runs.
        """
        items = [example.item for example in examples]
        if type(self).assess is not Task.assess:  # it may use what `evaluate` leaves on the task
            return self.evaluate(model, items)
        return self.evaluate_once(model, items)

    def evaluate_once(self, model: Layer, items: Sequence[Item]) -> Mapping[str, float]:
        """For `assess`: what `evaluate` gives, taken from training if that has scored the same."""
        return self.dev_outputs.scores(model, items, lambda: self.evaluate(model, items))

    def compute_once(
        self, name: str, model: Layer, items: Sequence[Item], compute: Callable[[], Array]
    ) -> Array:
        """What `compute` gives, such as logits. `assess` gets the array that `evaluate` computed.

        It must depend only on the items, and on the weights that the model had at that call.
        """
        return self.dev_outputs.array(name, model, items, compute)

    # Delivering

    def calibrate(self, model: Layer, train: Sequence[Item], dev: Sequence[Item]) -> None:
        """Measure on the best model what `package` will write beside it, such as a threshold."""

    @abstractmethod
    def package(self, model: Layer, best: Snapshot, folder: Path) -> None:
        """Write the delivered model into an empty folder, in upstream's format."""

    @abstractmethod
    def predict(
        self, model_folder: Path, inputs: Sequence[str], output_folder: Path
    ) -> Iterator[dict[str, Any]]:
        """One result for each input, in order. That of a bad input has an "error".

        It is called for each batch, the first of which may be empty. Use `context.load_once`.
        """

    # Auditing, which is optional

    def audit(self, examples: Sequence[Example[Item]]) -> Iterable[Suspect]:
        """Judge each label, of all splits, by a prediction that never saw its example.

        The examples are prepared and the base is checked, as for training.
        """
        raise NotImplementedError

    # Exporting, which is optional

    def probe(self, example: Example[Item]) -> Probe | None:
        """What to keep of a held-out example, to verify an export on. Keep it small.

        If the run's own are lost, the example comes straight from `read`.
        """
        return None

    def stand_ins(self) -> Sequence[Probe]:
        """Made-up probes, for a run whose own are lost together with its data."""
        return ()

    def export(self, model_folder: Path, probes: Sequence[Probe]) -> Export:
        """The delivered model's networks, with cases made of the probes."""
        raise NotImplementedError
