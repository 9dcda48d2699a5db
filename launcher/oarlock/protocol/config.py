"""The typed config. Hydra validates against these classes, and the worker reads them back.

Default values live in conf/ and in each recipe.yaml. A field's metadata holds its allowed range.
"""

from dataclasses import dataclass, field, replace
from typing import Any

SHARED_STAGES = ("check", "train", "evaluate", "package")

_POSITIVE = {"above": 0}
_NOT_NEGATIVE = {"at_least": 0}


@dataclass
class Metric:
    name: str
    goal: str = field(metadata={"choices": ("min", "max")})
    tie_break: str | None = None  # of two equal scores, the one where this is lower wins
    also: list[str] = field(default_factory=list)  # shown beside it when a run ends

    def is_better(self, value: float, than: float) -> bool:
        return value < than if self.goal == "min" else value > than


@dataclass
class NamedBase:
    description: str
    path: str | None = None
    urls: list[str] = field(default_factory=list)
    huggingface: str | None = None
    paddlehub: bool = False
    trained: bool = True
    language: str | None = None  # as in `Recipe.default_base`; None suits any data
    extra: str | None = None  # the entry of `Recipe.extras` that goes with it
    additional: bool = False  # an extra that takes the place of no base's own


@dataclass
class SettingsFile:
    """Another tool's YAML file, which a setting under `task` may name."""

    setting: str
    keys: dict[str, str]  # our key for each of its own; empty for one that has no effect
    unset: int | None = None  # its way of writing null


@dataclass
class Sample:
    path: str
    base: str


@dataclass
class Recipe:
    name: str
    description: str
    environment: str
    task: str
    example_input: str
    metric: Metric
    sample: Sample
    bases: dict[str, NamedBase]
    stages: dict[str, str]
    metric_help: dict[str, str] = field(default_factory=dict)  # for the report, by measure
    default_base: dict[str, str] = field(default_factory=dict)  # by the data's language, or "any"
    # A repository's files. "a|b" takes the first that exists, and "?" marks an optional one.
    huggingface: list[str] = field(default_factory=list)
    # Kinds of model, each with patterns for keys of config.json. A repository must be of one.
    supported_configs: dict[str, dict[str, str]] = field(default_factory=dict)
    limits: dict[str, Any] = field(default_factory=dict)  # of the settings under `task`
    extras: dict[str, NamedBase] = field(default_factory=dict)  # fetched like bases, never tuned
    paths: list[str] = field(default_factory=list)  # settings that hold a path, or an extra's name
    settings_file: SettingsFile | None = None
    predict_options: dict[str, str] = field(default_factory=dict)  # each with its description
    predict_files: list[str] = field(default_factory=list)  # suffixes, if each input is a file
    predict_outputs: dict[str, Any] = field(default_factory=dict)  # a result's keys and types
    predict_documents: list[str] = field(default_factory=list)  # suffixes that --output may have
    predict_example: str | None = None  # for MLflow, where `example_input` only names a file
    files: list[str] = field(default_factory=list)  # patterns of what the code reads beside itself


@dataclass
class Data:
    path: str | None
    dev: str | None
    test: str | None
    on_bad: str = field(metadata={"choices": ("stop", "skip")})
    dev_share: float = field(metadata={"above": 0, "below": 1})
    dev_limit: int | None = field(metadata=_POSITIVE)
    split_seed: int = field(metadata=_NOT_NEGATIVE)
    encoding: str | None = None


@dataclass
class ModelSettings:
    base: str | None


@dataclass
class Phase:
    share: float | None = field(default=1.0, metadata=_NOT_NEGATIVE)  # null asks the recipe
    lr: float = field(default=1.0, metadata=_POSITIVE)
    frozen: list[str] = field(default_factory=list)
    frozen_statistics: bool = False
    rates: dict[str, float] = field(default_factory=dict, metadata=_POSITIVE)
    warmup: float = field(default=0.1, metadata={"at_least": 0, "below": 1})
    decay: str = field(default="linear", metadata={"choices": ("linear", "cosine", "late", "none")})


@dataclass
class Train:
    epochs: float = field(metadata=_POSITIVE)
    max_steps: int | None = field(metadata=_POSITIVE)
    batch_size: int | None = field(metadata=_POSITIVE)
    micro_batch_size: int | None = field(metadata=_POSITIVE)
    lr: float | None = field(metadata=_POSITIVE)
    weight_decay: float = field(metadata=_NOT_NEGATIVE)
    clip_norm: float | None = field(metadata=_POSITIVE)
    eval_every: int | None = field(metadata=_POSITIVE)
    patience: int | None = field(metadata=_POSITIVE)
    checkpoint_every: int = field(metadata=_POSITIVE)
    phases: dict[str, Phase]
    precision: str = field(
        default="float32", metadata={"choices": ("auto", "float32", "float16", "bfloat16")}
    )


@dataclass
class Guards:
    """These defaults are for a stored run from before there were guards."""

    enabled: bool = False
    hang_seconds: float | None = field(default=None, metadata=_POSITIVE)
    max_restarts: int = field(default=0, metadata=_NOT_NEGATIVE)
    max_skips: int = field(default=0, metadata=_NOT_NEGATIVE)
    max_rollbacks: int = field(default=0, metadata=_NOT_NEGATIVE)


@dataclass
class Compute:
    threads: int | None = field(metadata=_POSITIVE)
    mkl_kernel: str = field(metadata={"choices": ("auto", "default", "avx2", "avx512")})
    variant: str | None = None
    deterministic: bool = False
    fast_operators: bool = True


@dataclass
class Ranks:
    """The processes that share each batch. Only their number changes the bits, not their place."""

    per_node: int = field(default=1, metadata=_POSITIVE)
    nodes: int = field(default=1, metadata=_POSITIVE)
    address: str | None = None
    wait_seconds: float = field(default=600.0, metadata=_POSITIVE)

    @property
    def count(self) -> int:
        return self.per_node * self.nodes

    def on_one_node(self) -> "Ranks":
        return replace(self, per_node=self.count, nodes=1, address=None)


@dataclass
class Tracking:
    experiment: str
    store_data: bool = False
    system_metrics: bool = False  # for a stored run from before they were taken
    wait_seconds: float | None = field(default=None, metadata=_NOT_NEGATIVE)
    log_model: bool = True
    register: str | None = None


@dataclass
class RunSettings:
    name: str | None
    keep_checkpoints: bool = False
    example: str | None = None


@dataclass
class Config:
    recipe: Recipe
    data: Data
    model: ModelSettings
    train: Train
    task: dict[str, Any]
    compute: Compute
    tracking: Tracking
    run: RunSettings
    seed: int = field(metadata=_NOT_NEGATIVE)
    device: str = field(metadata={"choices": ("auto", "cpu", "gpu")})
    output: str | None
    guards: Guards = field(default_factory=Guards)
    ranks: Ranks = field(default_factory=Ranks)
