"""Serve a run's export in place of its Paddle model, if it is still as it was verified."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oarlock.common import quoting
from oarlock.protocol.errors import Refused
from oarlock.protocol.files import file_sha256, read_json
from oarlock.protocol.findings import error, some_of
from oarlock.protocol.job import Request
from oarlock.protocol.layout import DESCRIPTION, SCRIPT
from oarlock.runs import consent, migrations
from oarlock.runs.lookup import is_copy
from oarlock.supervision.worker_process import WorkerSetup

from .. import export_folder
from ..loading import LoadedRun

_WORKER = Path(__file__).with_name("export_worker.py")
_WITHOUT = "serve it without --onnx, --int8 and --export"


@dataclass(frozen=True)
class ServedExport:
    loaded: LoadedRun
    folder: Path
    int8: bool

    def setup(self, request: Request) -> WorkerSetup:
        """Each new worker reads the files again, so they are verified again."""
        self.verify()
        options = {
            "script": str(self.folder / SCRIPT),
            "int8": "yes" * self.int8,
            "threads": str(self.loaded.decisions.threads),
        }
        return replace(self.loaded.setup(replace(request, options=options)), script=_WORKER)

    def verify(self) -> None:
        if not (self.folder / DESCRIPTION).is_file():
            raise self._refusal("no-export", "there is no export here", self._how_to_export())
        described = self._description()
        if described["weights_sha256"] != self.loaded.run.result().weights_sha256:
            fix = "Name the run that it was exported from, or give --export another folder."
            raise self._refusal("no-export", "this is the export of another model", fix)
        networks = [one["formats"] for one in described["networks"].values()]
        unused = {name for one in networks for name in one.get("paddle", {}).get("files", ())}
        digests = {name: one for name, one in described["files"].items() if name not in unused}
        if changed := [name for name, digest in digests.items() if self._digest(name) != digest]:
            raise self._changed(changed)
        if not described["script"] and all("onnx" in one for one in networks):
            fix = f"The recipe's export needs a `Script` (docs/exports.md). Until then, {_WITHOUT}."
            raise self._refusal("no-export", f"the export has no {SCRIPT}", fix)
        needed = {"script": SCRIPT} | ({"int8": "8-bit model"} if self.int8 else {})
        for key, name in needed.items():
            if not (described[key] or {}).get("verified"):
                message = f"the export has no verified {name}"
                raise self._refusal("no-export", message, self._how_to_export())

    def _description(self) -> dict[str, Any]:
        try:
            described: dict[str, Any] = read_json(self.folder / DESCRIPTION)
        except (OSError, ValueError):
            raise self._changed([DESCRIPTION]) from None
        if not export_folder.is_sealed(described):
            raise self._changed([DESCRIPTION])
        return described

    def _digest(self, name: str) -> str | None:
        return file_sha256(self.folder / name) if (self.folder / name).is_file() else None

    def _changed(self, names: list[str]) -> Refused:
        message = f"the export has changed since it was verified: {some_of(sorted(names), 3)}"
        return self._refusal("export-changed", message, self._how_to_export(is_taken=True))

    def _how_to_export(self, *, is_taken: bool = False) -> str:
        """`oarlock export` replaces only an export that is untouched."""
        run = self.loaded.run
        is_default = self.folder == default_folder(self.loaded) and not is_copy(run)
        words = ["--int8"] * self.int8 + ([] if is_default else ["--output", str(self.folder)])
        command = f"oarlock export {run.handle} {quoting.join(words)}".strip()
        if is_taken or (not (self.folder / DESCRIPTION).exists() and any(self.folder.glob("*"))):
            return f"Move the folder away, and then run `{command}`."
        return f"Run `{command}` first."

    def _refusal(self, code: str, message: str, fix: str) -> Refused:
        return Refused(error(code, message, fix, self.folder))


def default_folder(loaded: LoadedRun) -> Path:
    return loaded.run.root.absolute() / export_folder.FOLDER


def find(loaded: LoadedRun, folder: Path | None, ask: consent.Ask, *, int8: bool) -> ServedExport:
    if not migrations.can_write_script(loaded.code):
        message = f"the run's code is older than the {SCRIPT} that serves an export"
        raise Refused(error("no-export", message, f"Train the run again, or {_WITHOUT}."))
    export = ServedExport(loaded, folder.absolute() if folder else default_folder(loaded), int8)
    export.verify()
    # The consent to a run covers its snapshot, and an export has code of its own.
    question = f"This runs the code in {export.folder}. Go on?"
    if not (consent.is_the_user_s(loaded.run) or ask(question)):
        message = "the export belongs to a run that was made elsewhere, and holds code"
        raise Refused(error("foreign-code", message, "If you trust it, add --yes.", export.folder))
    return export
