"""Describes what the imported benchlib offers, and says what a release offered that is gone."""

import ast
import dataclasses
import importlib
import importlib.util
import inspect
import json
from pathlib import Path

import click

import benchlib as bl
from benchlib.cli import cli
from benchlib.notebook import execute
from benchlib.notebook.parameters import declared as read_parameters

# Names


def is_simple(value):
    if isinstance(value, tuple | list):
        return all(is_simple(item) for item in value)
    return type(value) in (bool, int, float, str, type(None))


class Other:
    """Stands for a default that is not a plain literal."""

    def __repr__(self):
        return "..."


def arguments(function):
    """The signature as text, without annotations."""
    plain = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if default is not parameter.empty and not is_simple(default):
            default = Other()
        plain.append(inspect.Parameter(parameter.name, parameter.kind, default=default))
    return str(inspect.Signature(plain))


def describe(thing):
    """A function's signature, a class's members, or the word "value"."""
    if inspect.isclass(thing):
        return describe_class(thing)
    if inspect.isroutine(thing) or hasattr(thing, "cache_clear"):
        return arguments(thing)
    return "value"


def describe_class(cls):
    members = {}
    if inspect.isfunction(cls.__init__) and cls.__init__.__module__.startswith("benchlib"):
        members["__init__"] = arguments(cls.__init__)
    if dataclasses.is_dataclass(cls):
        members |= {field.name: "value" for field in dataclasses.fields(cls) if field.name[0] != "_"}
    for base in cls.__mro__:
        if base.__module__.startswith("benchlib"):
            for name in vars(base):
                if name[0] != "_" and name not in members:
                    member = getattr(cls, name, None)
                    is_method = inspect.isfunction(member) or inspect.ismethod(member)
                    members[name] = arguments(member) if is_method else "value"
    return members


def parse(signature):
    """The positional names, the keyword names, the defaults as text, and the parsed arguments."""
    parsed = ast.parse(f"def function{signature}: pass").body[0].args
    positional = [argument.arg for argument in parsed.posonlyargs + parsed.args]
    keywords = [argument.arg for argument in parsed.args + parsed.kwonlyargs]
    defaults = dict(zip(reversed(positional), reversed(parsed.defaults), strict=False))
    defaults |= dict(zip([argument.arg for argument in parsed.kwonlyargs], parsed.kw_defaults, strict=True))
    return positional, keywords, {name: ast.unparse(node) for name, node in defaults.items() if node}, parsed


def accepts_old_calls(old, new):
    """Whether every call of the old signature means the same to the new one."""
    old_positional, old_keywords, old_defaults, old_parsed = parse(old)
    new_positional, new_keywords, new_defaults, new_parsed = parse(new)
    if new_positional[: len(old_positional)] != old_positional:
        return False
    if not set(old_keywords) <= set(new_keywords):
        return False
    if old_parsed.vararg and (not new_parsed.vararg or new_positional != old_positional):
        return False
    if old_parsed.kwarg and not new_parsed.kwarg:
        return False
    for name, default in old_defaults.items():
        if name not in new_defaults or default not in ("...", new_defaults[name]):
            return False
    added = {*new_positional, *new_keywords} - {*old_positional, *old_keywords}
    return added <= set(new_defaults)


def changes(where, old, new):
    """What breaks a user of the old description."""
    if old == "value":
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{where}.{name} is gone" for name in old if name not in new]
        for name in old.keys() & new.keys():
            found += changes(f"{where}.{name}", old[name], new[name])
        return found
    if isinstance(old, str) and isinstance(new, str) and new != "value" and accepts_old_calls(old, new):
        return []
    return [f"{where} was {old} and is {new}"]


def lost_names(path, names):
    """What a module lacks of these descriptions. With none, it is only looked for, and not run."""
    if importlib.util.find_spec(path) is None:
        return [f"{path} is gone"]
    if not names:
        return []
    module = importlib.import_module(path)
    found = []
    for name, old in names.items():
        if not hasattr(module, name):
            found.append(f"{path}.{name} is gone")
        elif old != "value":
            found += changes(f"{path}.{name}", old, describe(getattr(module, name)))
    return found


# Commands, parameters and columns


def commands():
    """For each command, its arguments in order and its flags."""
    found = {}
    for name, command in {"benchlib": cli, **cli.commands}.items():
        found[name] = {}
        places = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
        for parameter in command.params:
            facts = [f"takes {parameter.nargs}", "required" if parameter.required else "optional"]
            if parameter in places:
                found[name][f"argument {places.index(parameter) + 1}"] = facts
                continue
            if parameter.is_flag:
                facts[0] = "takes 0"
            if parameter.multiple:
                facts.append("repeats")
            if isinstance(parameter.default, str):
                facts.append(f"default {parameter.default}")
            facts += [f"choice {choice}" for choice in getattr(parameter.type, "choices", ())]
            found[name] |= dict.fromkeys(parameter.opts, facts)
    return found


def parameters(notebook):
    """A shipped notebook's parameters: the default, and each type that it takes."""
    cells = json.loads(execute.find(notebook).read_bytes())["cells"]  # nbformat takes seconds to import
    tagged = ["".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", ())]
    declared = read_parameters("\n".join(tagged))
    return {name: [f"default {one.default!r}", *one.kinds] for name, one in declared.items()}


def columns(folder):
    """The columns and the stored fields of a tiny run, which is made in the folder."""
    task = bl.Task("one", "sums", {"question": "1 + 1?"}, reference="2")
    bench = bl.Benchmark("tiny", [task], lambda task, reply, ask: bl.Grade(bl.Status.CORRECT, reply.text))
    frame = bl.run(lambda task, ask: ask("1 + 1?"), bench, lambda prompt, images: "2", out=folder)
    found = {
        "results": list(frame.columns),
        "calls": list(bl.calls(folder).columns),
        "scores": list(bl.score(frame).columns),
        "manifest.json": list(json.loads(Path(folder, "manifest.json").read_bytes())),
    }
    for name in ("tasks.jsonl", "calls.jsonl", "grades.jsonl"):
        found[name] = list(json.loads(Path(folder, name).read_bytes().splitlines()[0]))
    return found


def lost_facts(where, old, new):
    """What nested dicts of lists have lost. They may gain anything."""
    found = [f"{where}: {item} is gone" for item in old if item not in new]
    if isinstance(old, dict):
        for name in old.keys() & new.keys():
            found += lost_facts(f"{where} {name}", old[name], new[name])
    return found
