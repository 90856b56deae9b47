import click

from farse_runtime.tables import table


@click.command()
def devices() -> None:
    """List the backends and devices that this machine can run.

    \b
    Example:
      farse-deploy devices
    """
    from farse_runtime.backends.devices import list_devices

    rows = [[device.name, device.backend, device.description] for device in list_devices()]
    click.echo(table("On this machine", ["--device", "--backend", "what it is"], rows, left=3))
