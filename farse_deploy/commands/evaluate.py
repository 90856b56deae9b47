from dataclasses import asdict
from pathlib import Path

import click

import farse_deploy as fd
from farse_deploy.commands import console, options


@click.command("eval")
@click.argument("bundle")
@options.data
@options.backend
@options.device
@options.placement
@click.option("--threads", type=options.THREADS, default=1, show_default=True, help="Samples to run at once.")
@options.json_path
@options.picture("--plot", (".png", ".svg", ".pdf"), "Draw confusion and accuracy over time")
def evaluate(
    bundle: str,
    data: str,
    backend: str | None,
    device: str,
    placement: str | None,
    threads: int,
    json_path: str | None,
    plot: Path | None,
) -> None:
    """Score BUNDLE on a data set.

    It runs the set's test part through the deployed runtime.

    \b
    Example:
      farse-deploy eval cars --data Prophesee_Dataset_n_cars --threads 2 --plot cars.png
    """
    from farse_training import evaluate as scoring
    from farse_training.data.layouts import open_data

    model = fd.load(bundle, backend, device, placement=placement)
    evaluation = scoring.evaluate(model, open_data(data, "test", model.sensor), threads)
    console.report(scoring.render(evaluation), asdict(evaluation), json_path)
    if plot:
        from farse_training import plots

        plots.plot(evaluation, plot)
