"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc
import math
import os
import signal
import sys
from pathlib import Path
from typing import Any

import click

from benchlib import __version__
from benchlib.core import BenchlibError

# Exit codes. A mistake in a command's arguments is click's 2.
FAILED = 1
BUDGET_SPENT = 3
INTERRUPTED = 130


def _dollars(text: str) -> float:
    amount = float(text.strip().removeprefix("$"))
    if not 0 <= amount < math.inf:
        raise ValueError(f"{text} is not an amount of dollars, such as 5 or 0.50.")
    return amount


def _tags(text: str) -> dict[str, Any]:
    from benchlib.notebook import parameters

    known = parameters.declared("tags: dict | None = None")
    return parameters.convert(known, {"tags": text})["tags"]


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """When a multimodal model fails, did it fail to see, or fail to reason and code?"""


@cli.command()
@click.argument("notebook")
@click.option("-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="Set one of its parameters.")
@click.option(
    "--out", metavar="DIR", help="The run folder. Default: one under runs/, named by the parameters."
)
@click.option("--dry-run", is_flag=True, help="Send nothing, and estimate the requests, tokens and dollars.")
@click.option(
    "--budget", type=_dollars, metavar="DOLLARS", help="Stop once the run has cost this much in all."
)
@click.option(
    "--batch", is_flag=True, help="Ask through OpenAI's Batch API: half the price, and up to a day."
)
@click.option(
    "--prices", metavar="FILE", help="Your prices, for a million tokens: a YAML file, or YAML in braces."
)
def run(
    notebook: str,
    pairs: tuple[tuple[str, str], ...],
    out: str | None,
    dry_run: bool = False,
    budget: float | None = None,
    batch: bool = False,
    prices: str | None = None,
) -> None:
    """Run a NOTEBOOK: a path, or a shipped name such as v2c. The same command again resumes it."""
    from benchlib import pricing
    from benchlib.notebook import execute, jobs

    given = dict(pairs)
    if len(given) < len(set(pairs)):
        raise BenchlibError("A parameter is given twice. Write a list as one value with commas.")
    if prices:
        os.environ[pricing.VARIABLE] = prices
    pricing.given()  # a mistake in them shows before anything runs
    job = jobs.plan(notebook, given, out, keys=not dry_run)
    stopped = ""
    if dry_run or batch or budget is not None:
        from benchlib.sweep import single

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if dry_run:
            single.dry_run(job, budget, batch)
            return
        report, stopped = single.run(job, budget, batch)
    else:
        report = execute.execute(job)
    if report:
        from benchlib.cli import printing  # it loads pandas, and the kernel should start first

        printing.runs(report.parent)
        click.echo(f"Report: {report}")
    if stopped:
        click.echo(stopped)
        sys.exit(BUDGET_SPENT)


@cli.command()
@click.argument("file", metavar="FILE.yaml")
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask cluster.")
@click.option(
    "--dry-run", is_flag=True, help="Check the grid, and estimate the requests, tokens and dollars."
)
@click.option(
    "-p",
    "pairs",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="Replace a parameter wherever the file sets it. Repeat it for several values.",
)
@click.option("--out", metavar="DIR", help="The sweep's folder, instead of the file's `out`.")
def sweep(
    file: str, scheduler: str | None, dry_run: bool, pairs: tuple[tuple[str, str], ...], out: str | None
) -> None:
    """Run a grid of notebooks, models and parameters, and compare the runs. The same command resumes it."""
    from benchlib.sweep import driver, grid

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's SIGTERM acts as Ctrl-C
    within_budget = driver.sweep(grid.read(file, pairs, out), scheduler, dry_run)
    if not within_budget:
        sys.exit(BUDGET_SPENT)


@cli.command()
@click.argument("benchmark")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--data", metavar="SOURCE", help="starter, hub or a path. Default: the tasks that the replies are to."
)
@click.option(
    "--protocol", type=click.Choice(["kit", "upstream"]), help="Default: a run's own, and else kit."
)
@click.option("--judge", metavar="MODEL", help="A model for what rules cannot grade.")
@click.option("--model", metavar="NAME", help="The model's name. Default: from the file's name or folder.")
@click.option("--title", metavar="NAME", help="For mcq: the set's name. Default: from the file's name.")
@click.option(
    "--tags", type=_tags, metavar="JSON", help='Labels that become columns, such as {"step": 4000}.'
)
@click.option("--out", metavar="DIR", help="Keep the grades as a run folder with a report.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
def grade(benchmark: str, paths: tuple[str, ...], out: str | None, as_json: bool, **options: Any) -> None:
    """Score stored replies: run folders, the authors' files, other tools' results, or a table of replies."""
    from benchlib import grading, machine
    from benchlib.cli import printing

    frame = grading.grade(benchmark, *paths, out=out, processes=machine.CORES, **options)
    manifests = frame.attrs.pop("manifests")
    if as_json:
        printing.as_json(frame, manifests)
    else:
        printing.scores(frame, manifests)
    if out:
        report = printing.report(frame, Path(out).expanduser())
        click.echo(f"Report: {report}", err=as_json)  # stdout holds nothing but the JSON


@cli.command()
@click.argument("folder", metavar="RUN")
@click.option("--format", "form", required=True, type=click.Choice(["upstream", "evalai", "csv", "latex"]))
@click.option("--out", required=True, metavar="PATH", help="A file; for upstream, a folder.")
def export(folder: str, form: str, out: str) -> None:
    """Write the runs in a folder as the authors' files, every row as CSV, or the scores as LaTeX."""
    from benchlib.cli import exporting

    for path in exporting.export(folder, form, Path(out).expanduser()):
        click.echo(path)


@cli.command()
@click.option("--model", default="local:HuggingFaceTB/SmolVLM2-500M-Video-Instruct", show_default=True)
@click.option("--out", default="runs/demo", metavar="DIR", show_default=True)
@click.option("--seed", default=0, show_default=True, help="Another seed gives other questions.")
def demo(model: str, out: str, seed: int = 0) -> None:
    """Measure what a small local model loses to seeing and to a marker's style. Needs no key."""
    from benchlib.cli import showcase

    showcase.demo(model, Path(out).expanduser(), seed)


@cli.command()
@click.argument("model", required=False)
def doctor(model: str | None = None) -> None:
    """Say what is installed, which isolation is in force, and how to get what is missing.

    With a MODEL, send it a handful of tiny requests, and say what it and its server can do.
    """
    from benchlib.cli import checkup, examination

    if model is None:
        checkup.doctor()
    else:
        examination.doctor(model)


@cli.command()
@click.argument("folder", metavar="DIR")
@click.option("--students", is_flag=True, help="Leave out the lessons' solutions.")
def init(folder: str, students: bool) -> None:
    """Copy the notebooks into DIR for editing. Files that are already there are kept."""
    from benchlib.cli import copying

    copying.init(Path(folder).expanduser(), solutions=not students)


def main() -> None:
    """Run a command. A user's mistake is one line on stderr, never a traceback."""
    _skip_idle_work()
    try:
        cli(prog_name="benchlib", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted. Finished replies are kept: run the same command to resume.", err=True)
        sys.exit(INTERRUPTED)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (BenchlibError, OSError) as error:
        _fail(str(error), FAILED)


def _skip_idle_work() -> None:
    """Settings for the whole process, which is why the library does not make them."""
    gc.set_threshold(50_000)  # the default looks for garbage so often that reading results takes longer
    atexit.register(gc.freeze)  # and again as Python exits
    # jsonschema loads this if it can, and takes a second over it. It checks IRIs, and notebooks hold none.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def _fail(message: str, exit_code: int) -> None:
    one_line = " ".join(message.split())
    click.echo(f"Error: {one_line}", err=True)
    sys.exit(exit_code)
