"""The commands behind nox's image, bundle and install sessions."""

from pathlib import Path

import click

from deploy import ROOT, bundle, image, inputs, install, options
from deploy.shell import Stop, say


@click.group()
def cli() -> None:
    pass


@cli.command("image")
@options.builds()
def image_command(build: inputs.Build) -> None:
    """Gather and check all inputs into one folder, then build the image from it with no network."""
    click.echo(inputs.make_image(build))


@cli.command("bundle")
@options.builds()
@click.option("--output", type=click.Path(resolve_path=True, path_type=Path), help="[default: under dist/]")
def bundle_command(build: inputs.Build, output: Path | None) -> None:
    """Build the image, and write one folder to carry to a machine that has no network."""
    inputs.make_image(build)
    name = f"pi-session-memory-{build.profile}-{image.inspect(build.tag).architecture}"
    folder = bundle.write(build.tag, output or ROOT / "dist" / name)
    click.echo(f"Carry {folder} over, and run `sh install.sh` in it.")


@cli.command("install")
@click.option("--local", is_flag=True, help="Run the worker from a Python environment, with no podman.")
@click.option("--no-laya", is_flag=True, help="With --local: leave out Laya and torch.")
@options.builds()
def install_command(build: inputs.Build, local: bool, no_laya: bool) -> None:
    """Build the image, or a local worker, and install the extension into your Pi."""
    if no_laya and not local:
        raise Stop("--no-laya goes with --local")
    if local and build != inputs.Build.of("release"):
        raise Stop("--local builds no image, so it takes none of the image's options")
    install.check_pi()
    if local:
        python = install.local_worker(laya=not no_laya)
        install.connect(python)
        install.set_up(python)
    else:
        try:
            inputs.make_image(build)
        except Stop as error:
            raise Stop(f"{error}\nTo install without the image: ./nox -s install -- --local") from None
        install.connect(None)
    say("Installed. Start Pi, or /reload, and try /memory.")
    if build.tag != image.DEFAULT_IMAGE:
        say(f"Pi runs this image only with PI_SESSION_MEMORY_IMAGE={build.tag}")


cli()
