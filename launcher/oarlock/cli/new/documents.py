"""The new recipe's recipe.yaml and README."""

import json

import yaml

from oarlock.common import quoting
from oarlock.config.recipes import RecipeFolder
from oarlock.protocol.config import Recipe

_README = """\
# {name}

A recipe for Oarlock, copied from `{source}` with Oarlock {version}. From this folder:

```sh
oarlock check recipe=.
oarlock finetune recipe=.
oarlock finetune recipe=. data.path=PATH
oarlock predict last {example}
```

| Here | Holds |
|---|---|
| `recipe.yaml` | The bases, the stages, the metric and the defaults. |
| `{module}` | The class `{task}`: how the model is built, trained and used. Start here. |
| `{sample}` | The data that a run takes without `data.path`. |
| `environment/` | The packages. After a change to its `pyproject.toml`, run `oarlock env lock .` |

Each run keeps a copy of the code and the lock, so a later edit changes no earlier run.
Oarlock's docs/tutorial.md shows how to change it, and docs/recipes.md is the reference.
"""


def readme(name: str, recipe: Recipe, version: str) -> str:
    module, _, task = recipe.task.partition(":")
    return _README.format(
        name=name,
        source=recipe.name,
        version=version,
        example=quoting.quote(recipe.example_input),
        module=f"{module.replace('.', '/')}.py",
        task=task,
        sample=recipe.sample.path,
    )


def recipe_file(source: RecipeFolder, name: str, environment: str) -> str:
    """The source's text with two values changed, so that its comments and its layout stay."""
    text = source.file.read_bytes().decode("utf-8-sig")
    values = {"name": json.dumps(name, ensure_ascii=False), "environment": environment}
    section = _entries(yaml.compose(text, yaml.SafeLoader)).get("recipe")
    nodes = [(node, key) for key, node in _entries(section).items() if key in values]
    for node, key in sorted(nodes, key=lambda pair: -pair[0].start_mark.index):
        text = text[: node.start_mark.index] + values[key] + text[node.end_mark.index :]
    return text


def _entries(mapping: yaml.Node | None) -> dict[str, yaml.Node]:
    return {key.value: value for key, value in mapping.value} if mapping else {}
