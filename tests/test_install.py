import os
import subprocess
import sys
import zipfile

import pytest

from support import ROOT

pytestmark = pytest.mark.slow


def test_the_demo_runs_from_a_wheel_without_torch(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    program = f"""
import sys
sys.modules["torch"] = None
sys.path.insert(0, {str(site)!r})
from farse_deploy.cli import main
main(["demo"])
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert all(part in result.stdout for part in ("detected", "Boxes", "real time"))
    assert list(site.rglob("*.nbi")), "the kernels did not come from the wheel"


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_telemetry_is_off_before_a_runtime_is_imported(backend):
    names = "OPENVINO_TELEMETRY_OPTOUT", "ORT_DISABLE_TELEMETRY"
    program = f"""
import os, sys

def stop_at_import(event, arguments):
    if event == "import" and arguments[0] == {backend!r}:
        print(*map(os.environ.get, {names}), flush=True)
        os._exit(0)

sys.addaudithook(stop_at_import)
import farse_runtime.backends.{backend}
"""
    environment = {name: value for name, value in os.environ.items() if name not in (*names, "CI")}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "1 1\n"
