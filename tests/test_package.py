"""The wheel, built from the sdist as pip builds it, and used away from the checkout."""

import os
import subprocess
import sys
import zipfile

from tests.support import ROOT, SMALL, metrics_of


def test_the_wheel_runs_in_any_folder_with_its_configs(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    site, work = tmp_path / "site", tmp_path / "work"
    assert "nonholo/conf/noise/on.yaml" in zipfile.ZipFile(wheel).namelist()
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target"]
    subprocess.run([*install, site, wheel], check=True, capture_output=True)
    work.mkdir()
    arguments = "system=ball_hollow", "noise=on", "trainer.max_steps=5", *SMALL
    finished = subprocess.run(
        [site / "bin" / "nonholo-train", *arguments],
        cwd=work,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert (finished.returncode, finished.stderr) == (0, "")
    (run,) = (work / "outputs").iterdir()
    assert metrics_of(run)["steps"] == 5
    assert str(site / "nonholo" / "conf") in (run / ".hydra" / "hydra.yaml").read_text()
