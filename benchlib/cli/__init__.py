"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import functools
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

Pairs = tuple[tuple[str, str], ...]
_pairs = functools.partial(click.option, "-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE")
_dry_run = click.option("--dry-run", is_flag=True, help="Send nothing, and estimate the requests and cost.")


def _dollars(text: str) -> float:
    amount = float(text.strip().removeprefix("$"))
    if not 0 <= amount < math.inf:
        raise ValueError(f"{text} is not an amount of dollars, such as 5 or 0.50.")
    return amount


def _tags(text: str) -> dict[str, Any]:
    from benchlib.runs import parameters

    return parameters.convert({"tags": parameters.Parameter("tags", (dict,))}, {"tags": text})["tags"]


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """When a multimodal model fails, did it fail to see, or fail to reason and code?"""


@cli.command()
@click.argument("notebook")
@_pairs(help="Set one of its parameters.")
@click.option("--out", metavar="DIR", help="The run folder. Default: under runs/, named by the parameters.")
@_dry_run
@click.option("--budget", "usd", type=_dollars, metavar="DOLLARS", help="Stop at this cost in all.")
@click.option("--batch", is_flag=True, help="Use OpenAI's Batch API: half the price, and up to a day.")
@click.option("--prices", metavar="FILE", help="Yours, for a million tokens: a YAML file, or YAML in braces.")
@click.option("--fresh", is_flag=True, help="Ask again, whatever is stored. The earlier run is moved aside.")
def run(notebook: str, pairs: Pairs, out: str | None, prices: str | None, **how: Any) -> None:
    """Run a NOTEBOOK: a path, or a name such as v2c. The same command again resumes it."""
    from benchlib.cli import jobs, running

    if len(dict(pairs)) < len(set(pairs)):
        raise BenchlibError("A parameter is given twice. Write a list as one value with commas.")
    if prices:
        os.environ["BENCHLIB_PRICES"] = prices
    if not running.run(jobs.plan(jobs.find(notebook), dict(pairs), out), **how):
        sys.exit(BUDGET_SPENT)


@cli.command("sweep")
@click.argument("file", metavar="FILE.yaml")
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask cluster.")
@_dry_run
@_pairs(help="Replace a parameter. Repeat for several values.")
@click.option("--out", metavar="DIR", help="The sweep's folder, instead of the file's `out`.")
def run_sweep(file: str, scheduler: str | None, dry_run: bool, pairs: Pairs, out: str | None) -> None:
    """Run a grid of notebooks, models and parameters, and compare the runs. The same command resumes it."""
    from benchlib.cli import sweep

    if not sweep.sweep(*sweep.read(file, pairs, out), scheduler, dry_run):
        sys.exit(BUDGET_SPENT)


@cli.command()
@click.argument("words", nargs=-1, required=True, metavar="[BENCHMARK] PATH...")
@click.option("--data", metavar="SOURCE", help="starter, hub or a path. Default: the replies' own tasks.")
@click.option("--protocol", type=click.Choice(["kit", "upstream"]), help="Default: a run's own, or kit.")
@click.option(
    "--metric", metavar="NAME", help="For vqa: exact, relaxed, anls, vqa or judge. Default: the set's own."
)
@click.option("--judge", metavar="MODEL", help="A model for what rules cannot grade.")
@click.option("--model", metavar="NAME", help="The model's name. Default: from the file's name or folder.")
@click.option("--title", metavar="NAME", help="For mcq and vqa: the set's name. Default: the file's.")
@click.option("--tags", type=_tags, metavar="JSON", help='Further columns, such as {"step": 4000}.')
@click.option("--out", metavar="DIR", help="Keep the grades as a run folder with a report.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
def grade(words: tuple[str, ...], out: str | None, as_json: bool, **options: Any) -> None:
    """Score stored replies: run folders, the authors' files, other tools' results, or a table of replies.

    Without a BENCHMARK, each run below the paths is graded again by its own, with the judge's stored verdicts.
    """
    from benchlib import benchmarks
    from benchlib.files import machine
    from benchlib.runs.grade import grade as grade_replies
    from benchlib.showing import printing, report

    has_name = words[0].lower() in benchmarks.NAMES or (len(words) > 1 and not os.path.exists(words[0]))
    name, *paths = words if has_name else ("", *words)
    options["ask_judge"] = has_name or bool(options["judge"])
    frame = grade_replies(name or None, *paths, out=out, processes=machine.CORES, **options)
    titles = {benchmarks.title(one["benchmark"], one["source"]) for one in frame.attrs["manifests"].values()}
    notes = () if as_json else printing.scores(frame)
    if as_json:
        printing.as_json(frame)
    if out:
        path = report.of_results(frame, out, f"{', '.join(sorted(titles))}: graded replies", notes)
        click.echo(f"Report: {path}", err=as_json)  # stdout holds nothing but the JSON


@cli.command()
@click.argument("folder", metavar="RUN")
@click.option("--format", "form", required=True, type=click.Choice(["upstream", "evalai", "csv", "latex"]))
@click.option("--out", required=True, metavar="PATH", help="A file; for upstream, a folder.")
def export(folder: str, form: str, out: str) -> None:
    """Write the runs in a folder as the authors' files, every row as CSV, or the scores as LaTeX."""
    from benchlib.showing import exporting

    for path in exporting.export(folder, form, Path(out).expanduser()):
        click.echo(path)


@cli.command()
@click.option("--model", default="local:HuggingFaceTB/SmolVLM2-500M-Video-Instruct", show_default=True)
@click.option("--out", default="runs/demo", metavar="DIR", show_default=True)
@click.option("--seed", default=0, show_default=True, help="Another seed gives other questions.")
def demo(model: str, out: str, seed: int = 0) -> None:
    """Measure what a small local model loses to seeing and to a marker's style. Needs no key."""
    from benchlib import files
    from benchlib.cli import jobs, running

    given = {"model": model, "seed": seed, "ids": ["w1", "w2", "w4"]}
    job = jobs.plan(files.shipped("notebooks", "demo.ipynb"), given, out)
    job.movable = out == "runs/demo"
    running.run(job)


@cli.command("doctor")
@click.argument("model", required=False)
def run_doctor(model: str | None = None) -> None:
    """Say what is installed, which isolation is in force, and how to get what is missing.

    With a MODEL, send it a handful of tiny requests, and say what it and its server can do.
    """
    from benchlib.cli import doctor

    for line in doctor.installation() if model is None else doctor.examination(model):
        click.echo(line)


@cli.command()
@click.argument("folder", metavar="DIR")
@click.option("--students", is_flag=True, help="Leave out the lessons' solutions.")
def init(folder: str, students: bool) -> None:
    """Copy the notebooks into DIR for editing. Files that are already there are kept."""
    from benchlib.lessons import handout

    for line in handout.init(Path(folder).expanduser(), solutions=not students):
        click.echo(line)


def main() -> None:
    """Run a command. A user's mistake is one line on stderr, never a traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's SIGTERM acts as Ctrl-C
    # jsonschema loads this if it can, and takes a second over it. It checks IRIs, and notebooks hold none.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    try:
        cli(prog_name="benchlib", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted. Finished replies are kept: run the same command to resume.", err=True)
        sys.exit(INTERRUPTED)
    except (click.ClickException, BenchlibError, OSError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"Error: {' '.join(message.split())}", err=True)
        sys.exit(getattr(error, "exit_code", FAILED))
