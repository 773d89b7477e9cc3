"""Commands on the control plane itself, and the demo."""

import json

import click

from bobsled.cli.options import at_terminal, common_options, emit, wants_json
from bobsled.client.protocol import data_home
from bobsled.client.transport import Client

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", default=0, help="Default: any free port."
)
browser_option = click.option("--no-browser", is_flag=True, help="Only print the dashboard's address.")


def _dashboard(client: Client, port: int, no_browser: bool) -> None:
    from bobsled_dashboards.server import serve

    def announce(url: str) -> None:
        click.echo(json.dumps({"url": url}) if wants_json() else url)
        click.echo("The dashboard runs until you press Ctrl-C. Whoever has that address can act as you.", err=True)

    client.call("repo_list")
    serve(client.home, port, announce, open_browser=not no_browser)


@click.command()
@port_option
@browser_option
@common_options
def demo(port: int, no_browser: bool) -> None:
    """Take a sample change through every gate with a simulated agent, then open the dashboard."""
    from bobsled.cli.tour import tour

    client = tour()
    if at_terminal():
        _dashboard(client, port, no_browser)


@click.command()
@port_option
@browser_option
@common_options
def ui(port: int, no_browser: bool) -> None:
    """Open the dashboard, and serve it until interrupted."""
    _dashboard(Client(), port, no_browser)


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
