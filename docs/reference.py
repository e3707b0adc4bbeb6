"""Writes api.md and commands.md from the code: `python docs/reference.py`. A test fails while they are out of date.

Annotations and click's help layout differ between versions of Python and of the libraries, so neither is used.
"""

import inspect
import re
import textwrap
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, get_args, is_typeddict

import click
import scmimic
from scmimic._cli import main, options

# A name goes under the first job that has a pattern for it, in the order of those patterns.
API_JOBS = {
    "Read and fit": "read fit load refine plot_refinement rogue",
    "Simulate": "Model.simulate*",
    "Edit a model": "Model.with_* Model.without* Model.subset",
    "Inspect and save a model": "Model Model.*",
    "Zeros and depth": "mask thin zero_sources",
    "Evaluate": "evaluate compare Evaluation*",
    "Plan an experiment": "design.de_* design.pilot_* design.[a-z]*",
    "Read a study": "design.Study design.Study.* design.*Study* design.Answer*",
    "Built-in analyses": "analyses.*clusters analyses.*embedding analyses.*rarity analyses.*",
}
COMMAND_JOBS = {
    "Fit and simulate": "demo fit inspect simulate evaluate",
    "Edit a model": "edit edit*",
    "Zeros and depth": "mask thin zero-sources",
    "Plan an experiment": "design design*",
}
API_INTRODUCTION = """# Python reference

Every public call and class of `scmimic`. `help(scmimic.fit)` or `help(scmimic.Model.simulate)` explains the arguments
and the result. Most calls share [`rng` and `n_threads`](simulate.md#seeds-threads-and-ctrl-c). Bad input raises
`ValueError`, `KeyError`, `TypeError`, `MemoryError` or `OSError`.
"""
COMMAND_INTRODUCTION = """# Command reference

Every command of `scmimic`. `scmimic COMMAND --help` explains the options. Here, an option is followed by its default,
its choices (any default first) or the kind of value that it takes, and by `...` if it can be repeated. Bad input prints
one message and exits non-zero.

`[READING]` stands for the [options for reading counts](files.md#reading-counts):
"""
PLACEHOLDERS = {
    click.Path: "PATH",
    click.types.StringParamType: "NAME",
    click.types.IntParamType: "NUMBER",
    click.types.FloatParamType: "NUMBER",
}


def sections(entries: Mapping[str, str], jobs: Mapping[str, str]) -> Iterator[str]:
    left = dict(entries)
    for job, patterns in jobs.items():
        yield f"\n## {job}\n\n"
        for pattern in patterns.split():
            yield from [left.pop(name) for name in list(left) if fnmatchcase(name, pattern)]
    if left:
        raise KeyError(f"give these a job in {__file__}: {', '.join(left)}")


def summary(text: str | None) -> str:
    return " ".join(inspect.cleandoc(text or "").split("\n\n")[0].split())


def signature(function: Any) -> str:
    """With the keywords behind `**options`, whose defaults the code does not declare."""
    plain, keywords = [], []
    for parameter in inspect.signature(function).parameters.values():
        if unpacked := [kind for kind in get_args(parameter.annotation) if is_typeddict(kind)]:
            keywords = [f", {name}=..." for name in unpacked[0].__annotations__]
        elif parameter.name != "self":
            plain.append(parameter.replace(annotation=parameter.empty))
    return str(inspect.Signature(plain)).replace("'", '"').removesuffix(")") + "".join(keywords) + ")"


def members(kind: type, public: list[Any]) -> Iterator[tuple[str, Any]]:
    """Without those that it inherits from Python or from another public class."""
    own = [base for base in kind.__mro__ if base is kind or (base.__module__ != "builtins" and base not in public)]
    found = {
        name: member for base in reversed(own) for name, member in vars(base).items() if hasattr(member, "__get__")
    }
    yield from sorted((name, member) for name, member in found.items() if not name.startswith("_"))


def api_entries() -> Iterator[tuple[str, str]]:
    def entry(name: str, call: Any, text: str | None) -> tuple[str, str]:
        if not summary(text):
            raise ValueError(f"{name} needs a docstring")
        arguments = f"`{signature(call)}`<br>" if inspect.isfunction(call) else ": "
        return name, f"- **`{name}`**{arguments}{summary(text)}\n"

    for prefix, module in {"": scmimic, "design.": scmimic.design, "analyses.": scmimic.analyses}.items():
        public = {prefix + name: getattr(module, name) for name in sorted(module.__all__)}
        for name, value in public.items():
            if callable(value):
                yield entry(name, value, value.__doc__)
            if inspect.isclass(value):
                attributes = inspect.cleandoc(value.__doc__ or "").partition("\nAttributes\n")[2]
                for attribute, text in re.findall(r"^(\w+)\n((?:    .*\n?)+)", attributes, re.MULTILINE):
                    yield entry(f"{name}.{attribute}", None, text)
                for key, member in members(value, list(public.values())):
                    yield entry(f"{name}.{key}", member, member.__doc__)


def value_of(option: click.Option) -> str:
    default = option.to_info_dict()["default"]
    if isinstance(option.type, click.Choice) and not option.metavar:
        return "|".join(sorted(option.type.choices, key=lambda choice: choice != default))
    if default is not None:
        values = default if isinstance(default, list | tuple) else [default]
        between = f" {option.opts[-1]} " if option.multiple else " "
        return between.join(value if isinstance(value, str) else f"{value:.10g}" for value in values)
    known = (name for kind, name in PLACEHOLDERS.items() if isinstance(option.type, kind))
    return option.metavar or next(known, option.type.name)


def usage_of(parameter: click.Parameter) -> str:
    if not isinstance(parameter, click.Option):
        text = str(parameter.name).upper()
    elif parameter.is_flag:
        flags = [*parameter.opts, *parameter.secondary_opts]
        text = "|".join(flags)
    else:
        text = f"{parameter.opts[0]} {value_of(parameter)}"
    return (text if parameter.required else f"[{text}]") + "..." * (parameter.multiple or parameter.nargs == -1)


def synopsis(words: list[str]) -> str:
    """Lines break between options, and never within one."""
    text = " ".join(word.replace(" ", "\0") for word in words)
    lines = textwrap.fill(text, 100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
    return "```text\n" + lines.replace("\0", " ") + "\n```\n"


def command_entries(group: click.Group, reading: list[str], path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    for name, command in group.commands.items():
        full_name = " ".join([*path, name])
        ordered = sorted(command.params, key=lambda each: (isinstance(each, click.Option), not each.required))
        words = dict.fromkeys("[READING]" if word in reading else word for word in map(usage_of, ordered))
        # The edits of a chain follow the arguments of their group.
        start = ["..."] if group.chain else ["scmimic", *path]
        end = ["COMMAND" + "..." * command.chain] if isinstance(command, click.Group) else []
        yield full_name, f"**`{full_name}`**: {summary(command.help)}\n\n{synopsis([*start, name, *words, *end])}\n"
        if isinstance(command, click.Group):
            yield from command_entries(command, reading, (*path, name))


def pages() -> dict[str, str]:
    reading = [usage_of(option) for option in click.command("any")(options.reading(lambda reading: None)).params]
    commands = sections(dict(command_entries(main, reading)), COMMAND_JOBS)
    texts = {
        "api.md": [API_INTRODUCTION, *sections(dict(api_entries()), API_JOBS)],
        "commands.md": [COMMAND_INTRODUCTION, "\n", synopsis(reading), *commands],
    }
    notice = "<!-- Written by `python docs/reference.py` from the code. -->\n\n"
    return {name: notice + "".join(parts).replace("\n\n\n", "\n\n").rstrip() + "\n" for name, parts in texts.items()}


if __name__ == "__main__":
    for file_name, page in pages().items():
        Path(__file__).with_name(file_name).write_text(page, encoding="utf-8")
