from pathlib import Path

import click

from farse_deploy.commands import options


@click.command()
@click.argument("recipe")
@options.data
@click.option(
    "-o",
    "--output",
    "folder",
    required=True,
    metavar="RUN_DIR",
    help="The run's folder. A run that is there goes on.",
)
@click.option("--epochs", type=click.IntRange(min=1), help="Instead of the recipe's.")
@click.option("--init", metavar="MODEL", help="Start from these weights.")
@options.config
@options.sensor
@click.option(
    "--device", type=click.Choice(["CPU", "CUDA"], case_sensitive=False), default="CPU", show_default=True
)
@click.option(
    "--processes",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="Cores or GPUs, on each machine.",
)
@click.option(
    "--machines",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="Each needs MASTER_ADDR, MASTER_PORT and NODE_RANK.",
)
def train(
    recipe: str,
    data: str,
    folder: str,
    epochs: int | None,
    init: str | None,
    config: str | None,
    sensor: str | None,
    device: str,
    processes: int,
    machines: int,
) -> None:
    """Train a network by RECIPE.

    RECIPE is a YAML file, or a shipped one such as ncars or slidegcn-ncars.

    \b
    Examples:
      farse-deploy train ncars --data Prophesee_Dataset_n_cars -o runs/cars
      farse-deploy train motion --data motion:4000:200 -o runs/motion --processes 2
    """
    from farse_deploy.models import find_model
    from farse_export.weights import Trained
    from farse_training import trainer
    from farse_training.recipe import read_recipe
    from farse_training.start import described

    steps, description = read_recipe(recipe)
    start = find_model(init, config) if init else None
    if start is not None and not isinstance(start, Trained):
        raise ValueError(f"--init needs trained weights, and {init} has none")
    steps = steps.model_copy(update={"epochs": epochs or steps.epochs})
    description = described(steps, description, start).updated(sensor=sensor)
    hardware = trainer.Hardware(device, processes, machines)
    if result := trainer.train(steps, description, data, Path(folder), start, hardware):
        click.echo(result)
