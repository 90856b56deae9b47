"""The `farse-deploy` command. Each subcommand imports its heavy code only when it runs."""

import os
import sys
import warnings
from typing import Any

import click

from farse_deploy.commands.bench import bench
from farse_deploy.commands.demo import demo
from farse_deploy.commands.devices import devices
from farse_deploy.commands.evaluate import evaluate
from farse_deploy.commands.export import export
from farse_deploy.commands.inspect import inspect
from farse_deploy.commands.run import run
from farse_deploy.commands.train import train
from farse_deploy.commands.tune import tune
from farse_deploy.commands.verify import verify


class _Commands(click.Group):
    """Turns what can go wrong for a user into one line on standard error."""

    def invoke(self, context: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                return super().invoke(context)
            except BrokenPipeError:
                # The reader has all that it wanted. Python would complain as it flushes on the way out.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return None
            except OSError as error:
                place = f"{error.filename}: " if error.filename else ""
                raise click.ClickException(f"{place}{error.strerror or error}") from error
            except MemoryError as error:
                raise click.ClickException(f"out of memory: {error}") from error
            except ValueError as error:
                raise click.ClickException(str(error)) from error


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(
    cls=_Commands,
    commands=[demo, export, inspect, run, bench, devices, verify, tune, train, evaluate],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="farse-deploy")
def main() -> None:
    """Export event-camera networks, run them event by event, and measure them.

    Start with: farse-deploy demo
    """
