"""Stores small runs of the present format version: python -m tests.store_runs"""

import json
import shutil
import sys

import numpy as np
import torch

import nonholo
from nonholo.storage.archive import FORMAT_VERSION
from tests.support import ROOT, train
from tests.test_recordings import recording_arguments, write_drive

TINY = [
    *(
        f"system.samples.{name}={count}"
        for name, count in [("train", 300), ("validation", 20), ("test", 20)]
    ),
    *(f"model.{name}.width=4" for name in ("energy", "rows")),
    "system.horizon=0.2",
    "trainer.batch_size=32",
]
RUNS = {
    "three_network": ["noise=on", "model.multipliers.width=4", "trainer.max_steps=100"],
    "mechanical": ["system=disk", "model=mechanical", "optimizer=adam", "trainer.max_steps=5000"],
    "lagrangian": ["system=robot", "system.drag=1", "model.friction=true", "trainer.max_steps=100"],
    "lnn": ["system=double_pendulum", "model=lnn", "loss=next_step", "trainer.max_steps=20"],
}


def recording_settings(folder):
    folder.mkdir(parents=True)
    write_drive(file := folder / "drive.csv", seed=0, names=["x", "y", "heading"])
    small = [setting for setting in TINY if not setting.startswith("system.")]
    return [*recording_arguments(file), *small, "trainer.max_steps=20"]


def forget_paths(folder):
    """Where the recording lay is of no use to anyone else."""
    for file in folder.glob("checkpoints/*.ckpt"):
        contents = torch.load(file)
        if contents["settings"]["system"].get("path"):
            contents["settings"]["system"]["path"] = ["drive.csv"]
            torch.save(contents, file)
            contents = torch.load(folder / "reference.pt")
            contents["description"] = [x.replace(f"{folder}/", "") for x in contents["description"]]
            torch.save(contents, folder / "reference.pt")
    for file in folder.glob(".hydra/*.yaml"):
        file.write_text(file.read_text().replace(f"{folder}/", ""))


def main():
    version = ROOT / "tests" / "stored_runs" / f"v{FORMAT_VERSION}"
    if version.exists():
        sys.exit(f"{version} exists, and stored runs are never changed.")
    for name, settings in {**RUNS, "recording": None}.items():
        folder = version / name
        arguments = [*TINY, *settings] if settings else recording_settings(folder)
        assert train(folder, *arguments, figures=False).status == 0
        forget_paths(folder)
        shutil.rmtree(folder / "tensorboard")
        for unneeded in (".hydra/hydra.yaml", "report.html", "forecast.csv", ".lock"):
            (folder / unneeded).unlink(missing_ok=True)
        model = nonholo.load(folder)
        q, p = np.random.default_rng(0).uniform(0.3, 0.5, (2, len(model.coordinates))).tolist()
        u = {"u": [0.1] * len(model.inputs)} if model.inputs else {}
        state = {"q": q, "p" if model.family in ("three_network", "mechanical") else "qdot": p}
        calls = [
            {"method": "energy", "arguments": state},
            {"method": "constraint_force", "arguments": state | u},
            {"method": "acceleration", "arguments": {"q": q, "qdot": p} | u},
        ]
        for call in calls:
            call["result"] = np.array(getattr(model, call["method"])(**call["arguments"])).tolist()
        (folder / "outputs.json").write_text(json.dumps(calls) + "\n")


if __name__ == "__main__":
    main()
