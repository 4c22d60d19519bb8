"""What discovery decided, in the run folder, so that a resumed run does not decide again."""

from dataclasses import asdict, replace

from nonholo.data.samples import Layout, Samples
from nonholo.estimation.estimate import Estimate
from nonholo.evaluation.held_out import HeldOut
from nonholo.stages.problem import Problem
from nonholo.storage.archive import expecting_whole, read_archive, write_archive
from nonholo.storage.checkpoint import Checkpoint
from nonholo.storage.run_folder import RunFolder


def keep(problem: Problem, folder: RunFolder) -> None:
    if not folder.reference.exists():
        problem.reference.write(folder.reference)
    if problem.formula is not None:
        problem.formula.write(folder.formula if problem.needs_networks else folder.last)
    if problem.needs_networks and problem.recorded and not folder.samples.exists():
        sets = {"train": problem.train, "validation": problem.validation}
        contents = {
            name: {k: x.clone() for k, x in own.arrays().items()} for name, own in sets.items()
        }
        decided = {
            "layout": asdict(problem.layout),
            "estimate": problem.estimate and problem.estimate.plain(),
        }
        write_archive(folder.samples, "samples", contents | decided)


def restored(problem: Problem, folder: RunFolder, last: Checkpoint | None) -> Problem | None:
    """None where the folder holds no decisions yet."""
    if last is None and not folder.samples.exists():
        return None
    if problem.recorded:
        problem = replace(problem, reference=HeldOut.read(folder.reference))
    if folder.formula.exists():
        problem = replace(problem, formula=Checkpoint.read(folder.formula))
    if last is not None:
        layout = replace(last.layout, form=problem.layout.form)
        problem = replace(problem, layout=layout, estimate=last.estimate)
        if not problem.needs_networks:
            return replace(
                problem, layout=last.layout, formula=replace(last, settings=problem.settings)
            )
    if not folder.samples.exists():  # format 1 kept none
        return problem
    contents = read_archive(folder.samples, "samples")
    with expecting_whole(folder.samples):
        train, validation = (Samples(**contents[name]) for name in ("train", "validation"))
        estimate = contents["estimate"] and Estimate.from_plain(contents["estimate"])
        return replace(
            problem,
            layout=Layout(**contents["layout"]),
            train=train,
            validation=validation,
            estimate=estimate,
        )
