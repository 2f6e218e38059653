"""The commands behind nox's demo, bench and verify sessions."""

import click


@click.group()
def cli() -> None:
    pass


@cli.command()
def demo() -> None:
    from verify import demo

    demo.main()


cli()
