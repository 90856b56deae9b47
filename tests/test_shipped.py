import json

from support import SHARED, cli, needs_shared


def test_farse_shapes_finds_shapes_in_unseen_scenes(tmp_path):
    cli("export", "farse-shapes", "-o", tmp_path)
    report = json.loads(cli("eval", tmp_path, "--data", "shapes", "--json", "-").stdout)
    assert report["rules"][0]["scores"]["mean_average_precision"] >= 0.8


@needs_shared
def test_farse_ncars_takes_an_n_cars_file_as_it_is(tmp_path):
    cli("export", "farse-ncars", "-o", tmp_path)
    assert "Prediction cars" in cli("run", tmp_path, SHARED / "formats/tonic_ncars.dat").stdout
