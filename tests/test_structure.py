"""What the source imports, and when."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

from tests.lab import lab_table

FORMULA_PATH = """
import sys
import nonholo

model = nonholo.fit(nonholo.read(sys.argv[1], angles=["heading"]), verbose=False)
model.save(sys.argv[2])
model = nonholo.load(sys.argv[2])
assert model.simulate([0, 1], [0, 0, 0], qdot=[1, 0, 0]).status == "ok"
print(model.family, *{"torch", "lightning"} & sys.modules.keys())
"""


def test_no_two_files_import_each_other_even_late():
    graph = grimp.build_graph("nonholo", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len([*TopologicalSorter(imports).static_order()]) == len(imports) > 100


def test_a_formula_is_read_fitted_stored_and_simulated_without_torch(tmp_path):
    lab_table("rubbing_sleigh").to_csv(file := tmp_path / "sleigh.csv", index=False)
    command = [sys.executable, "-c", FORMULA_PATH, file, tmp_path / "model.ckpt"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "formula\n"
