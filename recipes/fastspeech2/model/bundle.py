"""The files of a PaddleSpeech FastSpeech2 bundle, other than its tensors."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml

from oarlock.worker import (
    Array,
    Finding,
    Refused,
    Tensors,
    error,
    read_json,
    read_lines,
    warning,
    write_json,
)

from ..data import lexicons
from ..data.features import KINDS
from ..speech.settings import AudioSettings
from ..text import lexicon
from ..text.lexicon import Lexicon
from ..text.phones import PhoneSet
from . import snapshots

CONFIG, PHONES, SPEAKERS, NOTICE = (
    "default.yaml",
    "phone_id_map.txt",
    "speaker_id_map.txt",
    "NOTICE",
)

VOICES = "oarlock.json"

LOG_MEL_RANGE = (-12.0, 3.0)  # far wider than speech; keeps an untrained model's sound finite
MASKING_OPTIONS = ("use_masking", "use_weighted_masking")  # in the config's updater section
_COMPUTABLE = ("pitch", "energy")  # statistics that only training needs, so a bundle may lack them
_UNSUPPORTED = {"reduction_factor": 1, "enable_speaker_classifier": False, "tone_embed_dim": None}
RESTORE = "Restore the file from the original bundle."

Part = TypeVar("Part")
Report = Callable[[Finding], None]


@dataclass(frozen=True)
class Bundle:
    folder: Path
    config: dict[str, Any]
    audio: AudioSettings
    phones: list[str]  # by id
    speakers: list[str]  # by id; empty if the model has one voice and no table
    statistics: Tensors  # by kind; a run computes those that are missing from its data
    snapshot: Path | None
    # What Oarlock adds to a bundle that it has tuned.
    voices: dict[str, int | None] = field(default_factory=dict)  # each one's speaker id
    lexicon: Lexicon = field(default_factory=Lexicon)

    @cached_property
    def phone_set(self) -> PhoneSet:
        return PhoneSet(self.phones)

    def log_mel(self, normalised: Array) -> Array:
        mean, scale = self.statistics["speech"]
        return np.asarray(np.clip(normalised * scale + mean, *LOG_MEL_RANGE))

    def files(self) -> list[Path]:
        names = [CONFIG, PHONES, SPEAKERS, lexicon.FILE, *(f"{kind}_stats.npy" for kind in KINDS)]
        files = [self.folder / name for name in names if (self.folder / name).is_file()]
        return [*files, self.snapshot] if self.snapshot else files


def read(path: Path, report: Report, *, trained: bool = True) -> Bundle:
    """`path` is the bundle's folder, a folder around it, or one of its snapshots."""
    folder = _folder(path)
    faults: list[Finding] = []

    def attempt(reader: Callable[[], Part], fallback: Part) -> Part:
        try:
            return reader()
        except Refused as refusal:
            faults.extend(refusal.findings)
            return fallback

    config, settings = _config(folder / CONFIG, report)
    phones: list[str] = attempt(lambda: _phones(folder / PHONES, report), [])
    speakers: list[str] = []
    if config["model"].get("spk_embed_dim"):
        speakers = attempt(lambda: _id_map(folder / SPEAKERS, report), [])
    statistics, snapshot = {}, None
    if trained:
        for kind, width in zip(KINDS, (settings.n_mels, 1, 1), strict=True):
            file = folder / f"{kind}_stats.npy"
            if file.exists() or kind not in _COMPUTABLE:
                statistics[kind] = attempt(partial(read_statistics, file, width), np.empty(0))
        snapshot = path if path.suffix == ".pdz" else snapshots.newest_in(folder)
        if snapshot is None:
            faults.append(_missing(folder / "snapshot_iter_N.pdz"))
    if faults:
        raise Refused(*faults)
    if trained and (lacking := [kind for kind in _COMPUTABLE if kind not in statistics]):
        report(_statistics_from_data(lacking, folder))
    voices = _voices(folder / VOICES, speakers)
    words = (
        lexicons.read(folder / lexicon.FILE, report)
        if (folder / lexicon.FILE).is_file()
        else Lexicon()
    )
    return Bundle(folder, config, settings, phones, speakers, statistics, snapshot, voices, words)


def write(bundle: Bundle, folder: Path) -> None:
    for name in (CONFIG, NOTICE):  # a base's notice also covers what is derived from it
        if (bundle.folder / name).is_file():
            shutil.copyfile(bundle.folder / name, folder / name)
    if read_yaml(folder / CONFIG, lambda _: None)["model"].keys() & MASKING_OPTIONS:
        text = yaml.safe_dump(bundle.config, sort_keys=False)  # which PaddleSpeech can load
        (folder / CONFIG).write_bytes(text.encode())
    for name, entries in ((PHONES, bundle.phones), (SPEAKERS, bundle.speakers)):
        if entries:
            rows = "".join(f"{entry} {number}\n" for number, entry in enumerate(entries))
            (folder / name).write_bytes(rows.encode())
    for kind, values in bundle.statistics.items():
        np.save(folder / f"{kind}_stats.npy", values)
    if bundle.lexicon.entries:
        bundle.lexicon.write(folder / lexicon.FILE)
    first = next(iter(bundle.voices.values()))
    write_json(folder / VOICES, {"version": 1, "speaker_id": first, "voices": bundle.voices})


def read_yaml(file: Path, report: Report) -> Any:
    try:
        return yaml.safe_load("\n".join(line for _, line in read_lines(file, report)))
    except yaml.YAMLError as problem:
        raise Refused(error("bad-bundle", f"this is not YAML\n{problem}", RESTORE, file)) from None


def _folder(path: Path) -> Path:
    folder = path.parent if path.is_file() and path.suffix == ".pdz" else path
    if (folder / CONFIG).is_file():
        return folder
    nested = sorted(file.parent for file in folder.glob(f"*/{CONFIG}"))
    if len(nested) == 1:
        return nested[0]
    fix = (
        f"Give the folder that holds {CONFIG}, {PHONES} and the snapshot; unpack an archive first."
    )
    raise Refused(error("not-a-bundle", "this is not a FastSpeech2 bundle", fix, path))


def _missing(file: Path) -> Finding:
    return error("incomplete-bundle", f"the bundle has no {file.name}", RESTORE, file.parent)


def _statistics_from_data(kinds: list[str], folder: Path) -> Finding:
    names = " and ".join(f"{kind}_stats.npy" for kind in kinds)
    message = (
        f"the bundle lacks {names}, so those statistics are computed from your training clips\n"
        "The base learnt with its own speaker's, so it may need more steps to adapt."
    )
    fix = "The official ljspeech bundle has none. For another, restore them from the original."
    return warning("statistics-from-data", message, fix, folder)


def _config(file: Path, report: Report) -> tuple[dict[str, Any], AudioSettings]:
    config = read_yaml(file, report)
    if not (isinstance(config, dict) and isinstance(config.get("model"), dict)):
        message = "this is not a FastSpeech2 config: it has no model section"
        raise Refused(error("not-a-bundle", message, "Give the acoustic model's bundle.", file))
    names = [part.name for part in fields(AudioSettings)]
    nullable = ("win_length", "fmin", "fmax")
    kinds = {name: str if name == "window" else int | float for name in names}
    if wrong := [
        name
        for name, kind in kinds.items()
        if not isinstance(config.get(name), kind)
        and not (name in nullable and not config.get(name))
    ]:
        message = f"these audio settings are missing or of the wrong type: {', '.join(wrong)}"
        raise Refused(error("bad-bundle", message, RESTORE, file))
    for key, supported in _UNSUPPORTED.items():
        if config["model"].get(key, supported) != supported:
            message = f"model.{key} is {config['model'][key]}, which this recipe cannot train"
            raise Refused(error("unsupported-base", message, "Use another base.", file))
    _move_masking_options(config)
    if all(config["updater"].get(name) for name in MASKING_OPTIONS):
        message = "updater.use_masking and updater.use_weighted_masking are both true"
        raise Refused(error("bad-bundle", message, "Set one of them to false.", file))
    return config, AudioSettings(**{name: config.get(name) for name in names})  # type: ignore[arg-type]


def _move_masking_options(config: dict[str, Any]) -> None:
    """Configs from 2021 also have them under model, where FastSpeech2 no longer takes them."""
    older = {name: config["model"].pop(name) for name in MASKING_OPTIONS if name in config["model"]}
    updater = config.get("updater")
    updater = updater if isinstance(updater, dict) else {}
    config["updater"] = updater if updater.keys() & MASKING_OPTIONS else older | updater


def _id_map(file: Path, report: Report) -> list[str]:
    if not file.is_file():
        raise Refused(_missing(file))
    names: dict[int, str] = {}
    for number, line in read_lines(file, report):
        if parts := line.rsplit(maxsplit=1):
            if len(parts) != 2 or not parts[1].isdecimal() or int(parts[1]) in names:
                message = "each line must be a name and an id of its own"
                raise Refused(error("bad-bundle", message, RESTORE, file, number))
            names[int(parts[1])] = parts[0].strip()
    if not names or sorted(names) != list(range(len(names))):
        raise Refused(error("bad-bundle", "the ids must run from 0 without a gap", RESTORE, file))
    return [names[number] for number in range(len(names))]


def _voices(file: Path, speakers: list[str]) -> dict[str, int | None]:
    if not file.is_file():
        return {}
    try:
        stored = read_json(file)
        number = stored["speaker_id"]
        voices = stored.get("voices") or {"voice" if number is None else speakers[number]: number}
        if all(row in (range(len(speakers)) or [None]) for row in voices.values()):
            return dict(voices)
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise Refused(error("bad-bundle", f"the file does not agree with {SPEAKERS}", RESTORE, file))


def _phones(file: Path, report: Report) -> list[str]:
    phones = _id_map(file, report)
    if not PhoneSet(phones).languages:
        message = "the base does not speak English or Mandarin\nIt lacks their phones, or sp."
        fix = "Use a base whose phones are stressed ARPAbet, or initials and toned finals."
        raise Refused(error("unsupported-base", message, fix, file))
    return phones


def read_statistics(file: Path, width: int) -> Array:
    if not file.is_file():
        raise Refused(_missing(file))
    try:
        values = np.load(file, allow_pickle=False).astype(np.float32)
    except (ValueError, EOFError, AttributeError):
        raise Refused(error("bad-bundle", "this is not a NumPy array", RESTORE, file)) from None
    if values.shape != (2, width):
        message = f"the statistics have the shape {list(values.shape)}, not [2, {width}]"
        raise Refused(error("bad-bundle", message, RESTORE, file))
    if not (np.isfinite(values).all() and (values[1] > 0).all()):
        message = "the statistics must be finite, and their scales above zero"
        raise Refused(error("bad-bundle", message, RESTORE, file))
    return np.asarray(values)
