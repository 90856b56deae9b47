from dataclasses import asdict

import click

import farse_deploy as fd
from farse_deploy.commands import options


@click.command("eval")
@click.argument("bundle")
@options.data
@click.option("--backend", type=options.BACKEND, default="native", show_default=True)
@options.device
@click.option("--threads", type=options.THREADS, default=1, show_default=True, help="Samples to run at once.")
@options.json_path
def evaluate(bundle: str, data: str, backend: str, device: str, threads: int, json_path: str | None) -> None:
    """Score BUNDLE on a data set's test part, through the deployed runtime.

    \b
    Example:
      farse-deploy eval cars --data Prophesee_Dataset_n_cars --threads 2
    """
    from farse_training import evaluate as scoring
    from farse_training.data.layouts import open_data

    model = fd.load(bundle, backend, device)
    evaluation = scoring.evaluate(model, open_data(data, "test", model.sensor), threads)
    options.report(scoring.render(evaluation), asdict(evaluation), json_path)
