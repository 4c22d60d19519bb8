"""Stores small runs of the present format version: python -m tests.store_runs"""

import json
import shutil
import sys

import numpy as np

import nonholo
from nonholo.storage.archive import FORMAT_VERSION
from tests.support import ROOT, train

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


def main():
    version = ROOT / "tests" / "stored_runs" / f"v{FORMAT_VERSION}"
    if version.exists():
        sys.exit(f"{version} exists, and stored runs are never changed.")
    for name, settings in RUNS.items():
        folder = version / name
        assert train(folder, *TINY, *settings, figures=False).status == 0
        shutil.rmtree(folder / "tensorboard")
        for unneeded in (".hydra/hydra.yaml", "report.html", ".lock"):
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
