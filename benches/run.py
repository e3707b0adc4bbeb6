"""Times every public feature through Python, the command line and the Rust crate, and lists the worst gaps.

Times are in seconds, the best of a few rounds for short calls. MB is the peak memory that a Python call adds, or that
of the whole process for a command and for Rust. A command also reads and writes its files. `peer` is the time of the
usual reader or of plain NumPy. `2:1` is the gain of two threads over one.

M/s is millions of non-zero counts a second, through Python. For dense files it counts all entries, for a model its
genes x types, and for a study those of 1,000 cells. `gap` is the time for each of them, over that in the first row
with the same first word: so every simulation is held against the plain one of droplets.
"""

import argparse
import importlib
import inspect
import json
import pkgutil
import re
import shlex
import shutil
import string
import subprocess
import sys
import tempfile
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import measure
import scmimic
from features import FEATURES
from inputs import SHAPES, Case, made_up_file

ROOT = Path(__file__).parents[1]
INTERFACES = ("python", "command", "rust", "peer")
LINE = "{:28}{:10}{:>8}{:>6}{:>9}{:>6}{:>8}{:>6}{:>8}{:>6}{:>9}{:>7}"
HEADER = LINE.format("feature", "input", "Python", "MB", "command", "MB", "Rust", "MB", "peer", "2:1", "M/s", "gap")


@cache
def engine():
    command = [
        "cargo",
        "bench",
        "--workspace",
        "--bench",
        "engine",
        "--no-run",
        "--message-format=json-render-diagnostics",
    ]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT, text=True).splitlines())
    return next(message["executable"] for message in messages if message.get("target", {}).get("kind") == ["bench"])


def empty(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def timed(feature, interface, case):
    """Call it in a child process, since it fills the case with what the feature needs."""
    how = getattr(feature, interface)
    if callable(how):
        names = inspect.signature(how).parameters
        arguments = [case[feature.given if name == "given" else name] for name in names]
        return measure.of_call(partial(how, *arguments), partial(empty, case.out))
    arguments = [string.Formatter().vformat(word, (), case) for word in shlex.split(how)]
    empty(case.out)
    if interface == "command":
        return measure.of_command(sys.executable, "-m", "scmimic", *arguments)[0]
    figure, printed = measure.of_command(engine(), *arguments)
    return figure._replace(seconds=float(printed))


def figures(feature, name, case, interfaces, failures):
    """By interface, and under 1 and 2 for those numbers of threads."""
    jobs = {interface: (interface, case) for interface in interfaces if getattr(feature, interface)}
    if name in SHAPES and name not in feature.command_inputs:
        jobs.pop("command", None)
    if feature.threads and "python" in jobs:
        jobs |= {n_threads: ("python", replace(case, n_threads=n_threads)) for n_threads in (1, 2)}
    found = {}
    for key, job in jobs.items():
        try:
            found[key] = measure.in_child(partial(timed, feature, *job))
        except RuntimeError as error:
            failures.append(f"{feature.name} on {name} ({job[0]}): {error}")
    return found


def line(feature, name, found, cost, gap):
    columns = []
    for interface in INTERFACES:
        figure = found.get(interface)
        columns += [f"{figure.seconds:.3f}", f"{figure.megabytes:.0f}"] if figure else ["", ""]
    gain = f"{found[1].seconds / found[2].seconds:.2f}" if {1, 2} <= found.keys() else ""
    return LINE.format(feature.name, Path(name).stem[:9], *columns[:-1], gain, f"{1e-6 / cost:.3f}", f"{gap:.1f}")


def start_up():
    script = "import anndata, time; start = time.perf_counter(); {}; print(time.perf_counter() - start)"
    seconds = min(measure.of_command(sys.executable, "-m", "scmimic", "--help")[0].seconds for _ in range(3))
    print(f"scmimic --help: {seconds:.3f} s (target 0.3)")
    for statement in ("import scmimic", "from scmimic import fit, load, read"):
        seconds = min(float(measure.of_command(sys.executable, "-c", script.format(statement))[1]) for _ in range(3))
        print(f"{statement}, after anndata: {seconds:.3f} s (target 0.1)")
    print("Two threads against one: column 2:1 (target 1.8)\n")


def new_case(name, scale, folder):
    if name not in SHAPES:
        return Case(Path(name), round(20_000 * scale), folder)
    shape = SHAPES[name].scaled(scale)
    return Case(measure.in_child(partial(made_up_file, shape, folder.parents[1])), shape.n_simulated, folder)


def table(features, inputs, interfaces, scale, scratch):
    """Prints the rows as they come, and returns the failures."""
    cases, first_costs, losses, failures = {}, {}, [], []
    print(HEADER)
    for feature in features:
        for name in (name for name in inputs if name in feature.inputs or name not in SHAPES):
            if name not in cases:
                case = new_case(name, scale, Path(tempfile.mkdtemp(dir=scratch)))
                cases[name] = case, measure.in_child(case.sizes)
            case, sizes = cases[name]
            if found := figures(feature, name, case, interfaces, failures):
                seconds = next(iter(found.values())).seconds
                cost = seconds / sizes[feature.unit]
                gap = cost / first_costs.setdefault((feature.name.split()[0], feature.unit), cost)
                row = line(feature, name, found, cost, gap)
                print(row, flush=True)
                losses.append((seconds - seconds / gap, row))
    worst = [row for loss, row in sorted(losses, reverse=True)[:12] if loss > 0]
    print("\nThe gaps that cost the most seconds", HEADER, *worst, sep="\n")
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="Only the features, or start-up, that it matches.")
    parser.add_argument(
        "--inputs", nargs="+", default=list(SHAPES), help=f"Of {', '.join(SHAPES)}, or .h5ad files with a cell_type."
    )
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--scale", type=float, default=1.0, help="Multiplies the numbers of cells.")
    parser.add_argument("--quick", dest="scale", action="store_const", const=0.1, help="The same as --scale 0.1.")
    parser.add_argument("--folder", type=Path, default=ROOT / "target/bench", help="Keeps the made-up counts.")
    options = parser.parse_args()

    if "rust" in options.interfaces:
        engine()
    if re.search(options.pattern, "start-up"):
        start_up()
    # Imports are start-up, and the children inherit them.
    for module in pkgutil.walk_packages(scmimic.__path__, "scmimic."):
        if module.name != "scmimic.__main__":
            importlib.import_module(module.name)
    warnings.simplefilter("ignore")
    options.folder.mkdir(parents=True, exist_ok=True)
    features = [feature for feature in FEATURES if re.search(options.pattern, feature.name)]
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        failures = table(features, options.inputs, options.interfaces, options.scale, scratch)
    sys.exit("\n".join(["\nFailed:", *failures]) if failures else 0)


if __name__ == "__main__":
    main()
