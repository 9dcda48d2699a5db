"""Choose a held-out record to show as an example of what the model takes."""

import re
from collections.abc import Sequence

from oarlock.worker.sdk.examples import Example, Item, Preview
from oarlock.worker.sdk.task import Task

from .fingerprints import files_named_by

_CANDIDATES, _SHORTEST, _LONGEST = 200, 12, 100
# A text example is stored in the logged model, which more people see than the data.
_PRIVATE = {
    re.compile(r"[\w.+-]{1,64}@[\w-]+\.[\w.-]+", re.ASCII): "name@example.com",
    re.compile(r"(?:https?://|www\.)[!-~]+"): "example.com",
    re.compile(r"\d(?:[ .-]?\d){6,}"): "1234567890",
}
_AWKWARD_IN_A_SHELL = re.compile(r"""['"`$%!^\\]""")


def choose(task: Task[Item], held_out: Sequence[Example[Item]]) -> str | None:
    """Return a text, or a file's path if the model reads files. None if the task shows neither."""
    candidates = held_out[:_CANDIDATES]
    if suffixes := task.context.config.recipe.predict_files:
        files = (file for one in candidates for file in files_named_by(one.item))
        return next((str(file) for file in files if file.suffix.lower() in suffixes), None)
    # A task without a `preview` of its own shows only a record's name, which is not an input.
    previews = [shown for one in candidates if (shown := task.preview(one)).text != one.name]
    usable = [one for one in previews if _cleaned(one.text)]
    return _cleaned(min(usable, key=_drawbacks).text) if usable else None


def _drawbacks(preview: Preview) -> tuple[bool, ...]:
    """The worst first."""
    text = preview.text
    return (
        any(pattern.search(text) for pattern in _PRIVATE),
        preview.entities is not None and not preview.entities,
        not _SHORTEST <= len(text) <= _LONGEST,
        bool(_AWKWARD_IN_A_SHELL.search(text)),
    )


def _cleaned(text: str) -> str:
    """Make one short line, without contact details, that no command reads as a flag."""
    for pattern, stand_in in _PRIVATE.items():
        text = pattern.sub(stand_in, text)
    line = "".join(filter(str.isprintable, " ".join(text.split()))).lstrip("- ")
    if len(line) <= _LONGEST:
        return line
    whole_words = line[: _LONGEST + 1].rpartition(" ")[0]
    return whole_words if len(whole_words) > _LONGEST // 2 else line[:_LONGEST]
