"""Commands on the control plane itself, and the demo."""

import click

from bobsled.cli.options import common_options, emit, wants_json
from bobsled.client.protocol import data_home
from bobsled.client.transport import Client


@click.command()
@common_options
def demo() -> None:
    """Take a sample change through every gate, with a simulated agent."""
    from bobsled.cli.tour import tour

    tour()


@click.command()
@common_options
def serve() -> None:
    """Run the control plane in the foreground. Other commands start it when needed."""
    import logging

    from bobsled.api import server

    logging.basicConfig(format=server.LOG_FORMAT)
    home = data_home()
    server.serve(home, lambda: click.echo(f"Serving {home}. Stop with Ctrl-C or `bobsled stop`.", err=True))
    if wants_json():
        emit({"stopped": True, "interrupted": []}, "record.stopped")


@click.command()
@common_options
def stop() -> None:
    """Stop the control plane. Running agents are interrupted, and their edits are kept."""
    emit(Client().stop(), "record.stopped")
