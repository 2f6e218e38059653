"""The commands behind nox's demo, bench and verify sessions."""

import importlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from huggingface_hub.constants import HF_HUB_CACHE

from deploy import bundle, image, inputs, options
from deploy.shell import Stop, say
from pi_session_memory.errors import Error
from pi_session_memory.models.files import UnavailableError
from pi_session_memory.models.home import home
from verify import demo
from verify.checks import air_gap, conversations, gates, install, isolation, projection, release_path, weights
from verify.checks.report import Report
from verify.harness import container
from verify.harness.pi import PiError


@click.group()
def cli() -> None:
    pass


@contextmanager
def checking() -> Iterator[tuple[Report, Path]]:
    with tempfile.TemporaryDirectory() as scratch, Report() as report:
        try:
            yield report, Path(scratch).resolve()
        finally:
            container.remove_volumes(Path(scratch))


@cli.command("demo")
def demo_command() -> None:
    """One prompt's request in real Pi, without memory and with it."""
    demo.main()


@cli.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("part", type=click.Choice(["recall", "replay", "reminders", "keep", "speed", "laya"]))
@click.argument("names", nargs=-1)
def bench(folder: Path, part: str, names: tuple[str, ...]) -> None:
    """One part of the benchmarks. FOLDER holds `recall/` and `projects/`. NAMES choose among the parts of `speed`."""
    given: dict[str, list[object]] = {"recall": [folder], "reminders": [folder], "speed": [folder, *names], "laya": []}
    try:
        importlib.import_module(f"verify.bench.{'engine' if part == 'laya' else part}").main(
            *given.get(part, [folder / "projects"])
        )
    except UnavailableError as error:
        say(f"Skipped {part}: {error}")


@cli.command("install")
def install_command() -> None:
    """The wheel, the git URL and `pi install`, as a user runs them."""
    with checking() as (report, scratch):
        install.check(report, scratch)


@cli.command()
def without_torch() -> None:
    """Recall, in an environment that has no torch."""
    with checking() as (report, scratch):
        install.check_without_torch(report, scratch)


@cli.command("conversations")
@click.argument("cases", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def conversations_command(cases: Path) -> None:
    """The conversations in CASES, each compacted away in real Pi. Laya takes part if it is set up."""
    models = {"HF_HUB_CACHE": HF_HUB_CACHE, "PI_SESSION_MEMORY_HOME": str(home())}
    with checking() as (report, scratch):
        conversations.check(report, conversations.read_cases(cases), scratch, models)


@cli.command("weights")
@options.held
def weights_command(tag: str, profile: image.Profile) -> None:
    """The model files and the Laya code in an image that podman holds, against the pins."""
    with Report() as report:
        weights.check(report, tag, profile)


@cli.command("projection")
@options.held
def projection_command(tag: str, _profile: image.Profile) -> None:
    """Real Pi through an image that podman holds: a note, a compaction, a block, hydration, a new session."""
    image.inspect(tag)  # or Pi would go on to the next worker that it knows
    with checking() as (report, scratch):
        projection.check(report, tag, scratch)


def check_image(report: Report, scratch: Path, build: inputs.Build) -> None:
    isolation.check_contents(report, build.tag)
    weights.check(report, build.tag, build.profile)
    weights.check_tampering(report, build.tag)
    projection.check(report, build.tag, scratch / "projection")
    isolation.check_traces(report, build.tag, scratch)
    isolation.check_orphans(report, build.tag, scratch)


@cli.command("image")
@options.builds("stand-in")
def image_command(build: inputs.Build) -> None:
    """Build the stand-in image, and run the container checks on it."""
    inputs.make_image(build)
    with checking() as (report, scratch):
        check_image(report, scratch, build)


@cli.command()
@click.option("--held", is_flag=True, help="Check the image that podman holds, and build nothing.")
@options.builds("release")
def laya(build: inputs.Build, held: bool) -> None:
    """Build the release image, run the container checks on it, and measure its gates and its engine."""
    if not held:
        inputs.make_image(build)
    with checking() as (report, scratch):
        check_image(report, scratch, build)
        gates.check(report, build.tag)


@cli.command()
@options.builds()
def rebuild(build: inputs.Build) -> None:
    """Two builds without cache give the id that a build with it gives."""
    built = inputs.make_image(build)
    with Report() as report:
        for number in (1, 2):
            again = image.build(build.inputs, "--no-cache")
            report.check(again == built, f"build {number} without cache has the id {built}", again)


@cli.command("bundle")
@click.option("--user", envvar="SUDO_USER", help="Who runs rootless podman.  [default: who ran sudo]")
@options.builds()
def bundle_command(build: inputs.Build, user: str) -> None:
    """As root: the bundle, into an empty rootless store, in a network namespace with only loopback."""
    air_gap.account(user)
    inputs.make_image(build)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:  # /tmp may be memory, and this takes gigabytes
        os.umask(0o022)
        Path(folder).chmod(0o755)
        bundle.write(build.tag, Path(folder, "bundle"))
        raise Stop(air_gap.enter("far-side", build.tag, folder, user))


@cli.command(hidden=True)
@click.argument("tag")
@click.argument("folder", type=Path)
@click.argument("user")
def far_side(tag: str, folder: Path, user: str) -> None:
    with Report() as report:
        air_gap.check(report, tag, folder, air_gap.account(user))


@cli.command("release-path")
@options.builds("stand-in")
def release_path_command(build: inputs.Build) -> None:
    """The release profile's code, under a copy of the pins that names a local git repository and the stand-in."""
    with checking() as (report, scratch):
        release_path.check(report, scratch, build)


try:
    cli()
except (Error, PiError) as error:
    raise Stop(str(error)) from None
