"""Score a run's model on new data, in a folder of its own."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from oarlock.common import locations
from oarlock.common.observer import Observer
from oarlock.config import recipes
from oarlock.config.overrides import Override
from oarlock.protocol import system
from oarlock.protocol.config import Config, Ranks
from oarlock.protocol.errors import UsageError
from oarlock.protocol.files import write_json
from oarlock.protocol.findings import Finding, error, note, warning
from oarlock.protocol.job import Request
from oarlock.provisioning import compute
from oarlock.reports import writing
from oarlock.runs import consent, lookup, stored_config
from oarlock.runs.folder import Run
from oarlock.runs.inputs import SPLIT_KEYS
from oarlock.runs.manifest import Origin
from oarlock.runs.result import Result
from oarlock.supervision.supervisor import Supervisor

from . import loading
from .loading import LoadedRun

_KEYS = ("data.path", "data.dev", "data.test", "data.on_bad", "data.encoding", "task.")
_MACHINE_KEYS = ("compute.threads", "device")
_OWN_DATA = {
    "data/train": ("the run's data.path", "The scores will look better than those on new data."),
    "data/dev": ("the run's dev set", "The model was chosen by them, so they flatter it."),
    "data/test": ("the run's test set", ""),
}


def evaluate(run: Run, given: Sequence[Override], ask: consent.Ask, observer: Observer) -> Result:
    """The run's own folder is only read."""
    _verify_keys(given)
    if faults := stored_config.unknown_then(run, [one.key for one in given]):
        raise UsageError(*faults)
    loaded = loading.for_action(run, "evaluate", ask, observer)
    config, findings = stored_config.with_overrides(_without_its_data(run, loaded.config), given)
    loaded = _on_this_machine(loaded, config, given)
    named = {split: path for split, key in SPLIT_KEYS.items() if (path := vars(config.data)[key])}
    if not named:
        raise _no_data()
    # A task looks for splits in the first, and finds what goes with them beside it.
    data = named if "train" in named else {"train": named.popitem()[1]}
    name = run.read_manifest()["name"]
    origin: Origin = {"evaluates": {"run_id": run.run_id, "run_dir": str(run.root), "name": name}}
    typed, digest = [str(one) for one in given], run.result().weights_sha256 or ""
    parent = lookup.evaluations_folder()
    place = loaded.derive(parent, config, data, origin, typed, f"{name}-evaluation")
    request = Request("evaluate", str(place.root), str(locations.cache()), weights_sha256=digest)
    with place.exclusive():
        place.log_findings(loaded.findings)
        place.log_findings(findings, observer)
        Supervisor(loaded.setup(request), place.log, observer).run_logged("check", "evaluate")
        place.log_findings(_overlap(place, run), observer)
        place.mask_logs()
        write_json(place.findings, [finding.to_json() for finding in place.result().findings])
        unlogged = writing.write(place)
    result = place.result()
    return replace(result, run_id=run.run_id, findings=[*result.findings, *unlogged])


def _on_this_machine(loaded: LoadedRun, config: Config, given: Sequence[Override]) -> LoadedRun:
    """Use the threads and the device that were asked for, in place of the run's own."""
    keys, decisions, environment = {one.key for one in given}, loaded.decisions, loaded.environment
    if "device" in keys:
        chosen = compute.choose_within(config, environment.declaration, environment.variant)
        decisions = replace(decisions, device=chosen.decisions.device)
    if "compute.threads" in keys:
        decisions = replace(decisions, threads=compute.threads_for(config, system.usable_cores()))
    return replace(loaded, decisions=decisions)


def _verify_keys(given: Sequence[Override]) -> None:
    fix = (
        "It takes data.path, data.on_bad, data.encoding, compute.threads, device, "
        "and the recipe's settings under task."
    )
    if others := [one.key for one in given if not one.key.startswith((*_KEYS, *_MACHINE_KEYS))]:
        raise UsageError(*(error("bad-override", f"evaluate has no key {k}", fix) for k in others))
    keys = {one.key for one in given}
    if keys.isdisjoint(_KEYS[:3]) or (keys >= {*_KEYS[1:3]} and _KEYS[0] not in keys):
        raise _no_data()


def _no_data() -> UsageError:
    fix = "Write: oarlock evaluate RUN data.path=PATH"
    return UsageError(error("usage", "evaluate needs data.path: a file or a folder", fix))


def _without_its_data(run: Run, config: Config) -> Config:
    """Files that went with the training data, such as alignments, would not fit the new."""
    config, defaults = deepcopy(config), {}
    with suppress(UsageError):
        defaults = recipes.RecipeFolder(run.code / "recipe").document().get("task", {})
    for key, value in config.task.items():
        if key in defaults and (key in config.recipe.paths or stored_config.is_absolute(value)):
            config.task[key] = defaults[key]
    data = replace(config.data, path=None, dev=None, test=None, on_bad="stop", encoding=None)
    return replace(config, data=data, output=None, ranks=Ranks())


def _overlap(place: Run, run: Run) -> list[Finding]:
    own, findings = run.read_fingerprints()["parts"], []
    for part, records in place.read_fingerprints()["parts"].items():
        left = list(records.values())
        for used, (where, why) in _OWN_DATA.items():
            known = set(own.get(used, {}).values())
            if count := sum(digest in known for digest in left):
                left = [digest for digest in left if digest not in known]
                message = (
                    f"{count} of the {len(records)} {Path(part).name} record(s) were in {where}"
                )
                findings.append(
                    warning(
                        "leak", f"{message}\n{why}", "Score only records that the run never had."
                    )
                    if why
                    else note("own-test-data", message)
                )
    return findings
