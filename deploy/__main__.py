"""The commands behind nox's image and bundle sessions."""

import os
from pathlib import Path

import click

from deploy import ROOT, bundle, image, inputs, options
from deploy.shell import say


@click.group()
def cli() -> None:
    pass


@cli.command("image")
@options.builds()
def image_command(build: inputs.Build) -> None:
    """Gather and check all inputs into one folder, then build the image from it with no network."""
    click.echo(inputs.make_image(build))
    if build.tag != (os.environ.get("PI_SESSION_MEMORY_IMAGE") or image.DEFAULT_IMAGE):
        say(f"Pi runs this image only with PI_SESSION_MEMORY_IMAGE={build.tag}")


@cli.command("bundle")
@options.builds()
@click.option("--output", type=click.Path(resolve_path=True, path_type=Path), help="[default: under dist/]")
def bundle_command(build: inputs.Build, output: Path | None) -> None:
    """Build the image, and write one folder to carry to a machine that has no network."""
    inputs.make_image(build)
    name = f"pi-session-memory-{build.profile}-{image.inspect(build.tag).architecture}"
    folder = bundle.write(build.tag, output or ROOT / "dist" / name)
    click.echo(f"Carry {folder} over, and run `sh install.sh` in it.")


cli()
