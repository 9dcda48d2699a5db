"""The fields of a run's manifest.json."""

from typing import Any, TypedDict

VERSION = 2


class Git(TypedDict, total=False):
    commit: str
    branch: str
    repository: str
    dirty: bool


class RunReference(TypedDict):
    run_id: str | None
    run_dir: str


class Reproduced(RunReference):
    variation: list[str]
    tolerance: float


class Evaluated(RunReference):
    name: str


class EnvironmentRecord(TypedDict):
    name: str
    variant: str
    lock_sha256: str
    python: str


class Origin(TypedDict, total=False):
    """What the command that makes a run says about it."""

    tags: dict[str, str]
    git: Git
    recipe_folder: str
    config_dir: str
    reproduces: Reproduced
    evaluates: Evaluated
    model_files: dict[str, str]  # their digests, once the model is packaged
    audits: Evaluated
    made: list[str]  # what an audit left in its folder


class Manifest(Origin):
    version: int
    oarlock: str
    name: str
    created: str
    recipe: str
    seed: int
    code_sha256: str
    environment: EnvironmentRecord
    hardware: dict[str, Any]  # its keys depend on the device
    decisions: dict[str, Any]  # as in the job
    fingerprints: dict[str, str]
    overrides: list[str]
