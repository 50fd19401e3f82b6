"""Describe all that docs/compatibility.md promises: names, arguments, flags, keys and their defaults.

At a release, `python tests/surface.py > tests/fixtures/surface_COMMIT.json` records it for test_release.py.
"""

import inspect
import json
from pkgutil import resolve_name

import typer
import yaml

import cdlearn
from cdlearn import conf
from cdlearn._utils.files import workflow_home
from cdlearn.cli import app
from cdlearn.datasets.registry import KNOWN_DATASETS

DOCUMENTED_PATHS = [
    "methods.mlp.MLP",
    "methods.pyldl.PyLDL",
    *(f"methods.references.{name}" for name in ("TrainMean", "Uniform", "Untrained", "Ridge")),
    *(f"metrics.{name}" for name in ("chebyshev", "clark", "kl", "cosine", "canberra", "intersection", "scorer")),
    *(f"datasets.{name}" for name in cdlearn.datasets.__all__),
]
DOCUMENTED_METHODS = ("fit", "predict", "score", "set_output", "frames")


def arguments(function):
    """Each argument's kind and default, in their order."""
    return {
        name: [parameter.kind.name, "required" if parameter.default is parameter.empty else repr(parameter.default)]
        for name, parameter in inspect.signature(function).parameters.items()
    }


def python_names():
    found = {}
    for path in [*cdlearn.__all__, *DOCUMENTED_PATHS]:
        thing = resolve_name(f"cdlearn.{path}")
        if inspect.ismodule(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
            found[path] = {}
            continue
        found[path] = arguments(thing)
        for name, method in inspect.getmembers(thing, inspect.isfunction):
            if name.startswith(DOCUMENTED_METHODS) and method.__module__.startswith("cdlearn."):
                found[f"{path}.{name}"] = arguments(method)
    return found


def commands():
    """Flags by their spelling, and other arguments by their place."""
    found = {}
    for verb, command in typer.main.get_command(app).commands.items():
        found[verb] = {}
        for place, parameter in enumerate(command.params):
            described = {"required": parameter.required, "values": parameter.nargs, "default": repr(parameter.default)}
            for key in parameter.opts if parameter.opts[0].startswith("-") else [f"argument {place + 1}"]:
                found[verb][key] = described
    return found


def configuration():
    """The settings in conf/, without the words that are shown to readers."""
    folder = workflow_home() / "conf"
    files = {path.relative_to(folder).as_posix(): yaml.safe_load(path.read_bytes()) for path in folder.rglob("*.yaml")}
    return {
        name: {key: value for key, value in files[name].items() if key not in ("title", "about", "sees")}
        for name in sorted(files)
    }


def schema_keys(schema):
    """The keys that a schema names at any depth, and the choices that it allows."""
    keys = {key: schema_keys(inner) for key, inner in schema.get("properties", {}).items()}
    if isinstance(schema.get("additionalProperties"), dict):
        keys["*"] = schema_keys(schema["additionalProperties"])
    choices = schema.get("items", schema).get("enum", [])
    return keys | {f"={choice}": {} for choice in choices}


def surface():
    return {
        "python": python_names(),
        "commands": commands(),
        "configuration": configuration(),
        "keys": schema_keys(conf.schema()),
        "datasets": {name: {} for name in KNOWN_DATASETS},
    }


def as_lines(described):
    """JSON with a line for each function, verb or file."""
    parts = [
        f'"{part}": {{\n' + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        for part, entries in described.items()
    ]
    return "{\n" + "\n},\n".join(parts) + "\n}\n}"


if __name__ == "__main__":
    print(as_lines(surface()))
