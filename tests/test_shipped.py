import json

import pytest

from support import SHARED, cli, needs_shared


def test_farse_shapes_finds_shapes_in_unseen_scenes(tmp_path):
    cli("export", "farse-shapes", "-o", tmp_path)
    report = json.loads(cli("eval", tmp_path, "--data", "shapes", "--json", "-").stdout)
    assert report["rules"][0]["scores"]["mean_average_precision"] >= 0.8


@needs_shared
@pytest.mark.parametrize("name", ["farse-ncars", "slidegcn-ncars"])
def test_the_n_cars_models_take_a_file_as_it_is(name, tmp_path):
    cli("export", name, "-o", tmp_path)
    assert "Prediction cars" in cli("run", tmp_path, SHARED / "formats/tonic_ncars.dat").stdout
