"""What a recipe shows in a run's report. Files are named relative to the samples folder."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

INDEX = "views/views.json"


@dataclass(frozen=True)
class Sound:
    label: str
    file: str  # WAV, FLAC, MP3 or OGG
    spectrogram: str = ""


@dataclass(frozen=True)
class Sounds:
    """Versions of one thing, to be compared by ear."""

    text: str
    sounds: list[Sound]
    place: str = ""


@dataclass(frozen=True)
class AudioView:
    title: str
    rows: list[Sounds]
    caption: str = ""


@dataclass(frozen=True)
class Mark:
    """The characters `text[start:end]`."""

    start: int
    end: int
    label: str


@dataclass(frozen=True)
class Passage:
    text: str
    expected: list[Mark]
    found: list[Mark]
    place: str = ""


@dataclass(frozen=True)
class SpansView:
    title: str
    passages: list[Passage]
    caption: str = ""


@dataclass(frozen=True)
class Tally:
    actual: str
    predicted: str
    count: int


@dataclass(frozen=True)
class ConfusionView:
    title: str
    tallies: list[Tally]  # pairs that never occur are left out
    caption: str = ""

    @classmethod
    def of(
        cls, title: str, actual: Iterable[str], predicted: Iterable[str], caption: str = ""
    ) -> "ConfusionView":
        """From each example's true label and the model's."""
        counts = Counter(zip(actual, predicted, strict=True))
        return cls(title, [Tally(*pair, count) for pair, count in sorted(counts.items())], caption)


@dataclass(frozen=True)
class Picture:
    file: str  # PNG, JPEG, GIF or WebP
    title: str
    details: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class GalleryView:
    title: str
    pictures: list[Picture]
    caption: str = ""


@dataclass(frozen=True)
class TableView:
    title: str
    columns: list[str]
    rows: list[list[str | float]]
    caption: str = ""


View = AudioView | SpansView | ConfusionView | GalleryView | TableView

KINDS: dict[str, type[View]] = {
    "audio": AudioView,
    "spans": SpansView,
    "confusion": ConfusionView,
    "gallery": GalleryView,
    "table": TableView,
}
