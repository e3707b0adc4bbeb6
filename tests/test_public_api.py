"""Every public call has one style of signature and of documentation."""

import inspect
import re
from typing import get_args, is_typeddict

import pytest
import scmimic
from scmimic._cli import main

# An option of one of these names has this default, and can only be given by name.
SHARED_OPTIONS = {"rng": None, "n_threads": None, "layer": None, "round_counts": False}
OTHER_SPELLINGS = {"seed", "random_state", "n_jobs", "threads", "n_workers", "celltype", "copy", "inplace", "verbose"}
# As the papers' loop has it: the model, the designs, the analysis and the score.
MOST_POSITIONAL = {"design.run": 4}


def public_calls():
    for prefix, module in {"": scmimic, "design.": scmimic.design, "analyses.": scmimic.analyses}.items():
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isfunction(member):
                yield prefix + name, member
            elif inspect.isclass(member) and not issubclass(member, Exception):
                methods = inspect.getmembers(member, inspect.isfunction)
                yield from ((f"{prefix}{name}.{key}", method) for key, method in methods if not key.startswith("_"))


CALLS = dict(public_calls())


def parameters_of(call):
    return [parameter for name, parameter in inspect.signature(call).parameters.items() if name != "self"]


def option_names(call):
    """With the keywords behind `**options`."""
    for parameter in parameters_of(call):
        unpacked = [kind for kind in get_args(parameter.annotation) if is_typeddict(kind)]
        yield from unpacked[0].__annotations__ if unpacked else [parameter.name]


@pytest.mark.parametrize("name", CALLS)
def test_signature(name):
    parameters = parameters_of(CALLS[name])
    positional = [parameter for parameter in parameters if parameter.kind < parameter.KEYWORD_ONLY]
    optional = [parameter for parameter in positional if parameter.default is not parameter.empty]
    assert len(positional) <= MOST_POSITIONAL.get(name, 3)
    assert len(optional) <= 1
    assert not any(isinstance(parameter.default, bool) for parameter in optional)
    assert OTHER_SPELLINGS.isdisjoint(parameter.name for parameter in parameters)
    for parameter in parameters:
        if parameter.name in SHARED_OPTIONS:
            assert (parameter.kind, parameter.default) == (parameter.KEYWORD_ONLY, SHARED_OPTIONS[parameter.name])


@pytest.mark.parametrize("name", CALLS)
def test_docstring(name):
    """A call with up to two parameters may name them in its text, in place of a section."""
    text, parameters = inspect.getdoc(CALLS[name]), {parameter.name for parameter in parameters_of(CALLS[name])}
    assert text.splitlines()[0].endswith("."), "the first line must be a whole summary"
    if section := re.search(r"^Parameters\n-+\n(.*?)(?=\n\n\w+\n-+\n|\Z)", text, re.DOTALL | re.MULTILINE):
        entries = re.findall(r"^(\S.*)\n    \S", section[1], re.MULTILINE)
        listed = {each.lstrip("*") for entry in entries for each in entry.split(", ")}
        assert listed in (parameters, set(option_names(CALLS[name])))
    else:
        assert len(parameters) <= 2
        assert parameters <= set(re.findall(r"`(\w+)", text))


def commands(group, prefix=""):
    for name, command in group.commands.items():
        yield prefix + name, command
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")


COMMANDS = dict(commands(main))
MIRRORED = {
    **{name: name.replace("-", "_") for name in ("fit", "mask", "thin", "zero-sources", "evaluate")},
    "simulate": "Model.simulate_to",
    **{name: "Model." + name[5:].replace("-", "_") for name in COMMANDS if name.startswith("edit ")},
}
# These are files or arguments on the command line, or cannot be typed.
ONLY_IN_PYTHON = {"adata", "path", "client", "effect"}


@pytest.mark.parametrize("name", MIRRORED)
def test_a_command_has_the_options_and_defaults_of_its_call(name):
    call, options = CALLS[MIRRORED[name]], {option.name: option.to_info_dict() for option in COMMANDS[name].params}
    assert set(option_names(call)) - ONLY_IN_PYTHON <= options.keys()
    for parameter in parameters_of(call):
        if parameter.default not in (parameter.empty, None):
            assert options[parameter.name]["default"] in (parameter.default, [parameter.default]), parameter.name
