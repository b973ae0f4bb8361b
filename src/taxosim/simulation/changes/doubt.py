"""Whether the results that an amendment keeps may stay: by evidence, or on the user's word."""

from collections.abc import Collection
from dataclasses import replace

from taxosim.errors import InputError
from taxosim.options import named
from taxosim.simulation.batch import GENERATOR, step_name
from taxosim.simulation.changes.amendment import Amendment, redo_option
from taxosim.simulation.changes.edits import Edits
from taxosim.simulation.checks import stored
from taxosim.simulation.results import Difference, other_machine
from taxosim.simulation.runner.runner import Runner


def settle_edits(
    amendment: Amendment, edits: Edits, runner: Runner, redo: Collection[str], *, keep_rest: bool
) -> Amendment:
    """Nothing that an edit has put in doubt stays, unless it is shown or said to hold."""
    amendment = amendment.redoing([key for key in amendment.following(edits.steps) if key in redo])
    study, run = amendment.study, amendment.stored
    doubtful = amendment.following([key for key in edits.steps if key in amendment.kept])
    if not (doubtful and run.begun):
        return amendment
    if amendment.kept == [GENERATOR] and not run.manifest.outputs[GENERATOR]:
        return amendment.redoing([GENERATOR])  # No result is left to lose.
    names = ", ".join(step_name(key) for key in doubtful if run.manifest.outputs[key])
    if keep_rest:
        note = f"keep the results of {names} after an edit, on the user's word that they hold"
        return replace(amendment, notes=[note])
    unrepeatable = [key for key in doubtful if key not in study.pipeline.repeatable_outputs]
    comparable = [key for key in doubtful if key not in unrepeatable]
    found = stored.compare_all(study, runner, run, study.manifest(), comparable)
    if found == [] and not unrepeatable:
        note = f"keep the results of {names}, which all came out the same after an edit"
        return replace(amendment, notes=[note])
    if found:
        changed = [*amendment.redone, *(each.step for each in found), *unrepeatable]
        finding, word = "\n".join(f"{_told(amendment, each)}." for each in found), ""
    else:
        changed = [*amendment.redone, *(doubtful if found is None else unrepeatable)]
        why = "would take long" if found is None else "cannot tell, since they do not repeat"
        finding = f"That puts stored results in doubt, and computing them again {why}."
        word = (
            f" If you are sure which blocks the edit touches, name only those (or none) with "
            f"{named('redo')}, and overrule the doubt with {named('keep_rest', True)}."
        )
    if not study.pipeline.steps[0].repeatable:
        changed.append(GENERATOR)
    raise InputError(
        f"{run.folder.path} was left untouched, because its code or files have changed:\n"
        + "".join(f"  {line}\n" for line in edits.lines)
        + f"{finding}\nUndo the change, or replace the results with "
        f"{redo_option(dict.fromkeys(changed))}.{word}"
    )


def check_kept(amendment: Amendment, runner: Runner, redo: Collection[str]) -> Amendment:
    """Some must come out as stored. An interrupted redo whose results do not starts afresh."""
    study = amendment.study
    while found := stored.spot_check(study, runner, amendment.stored, study.manifest()):
        if found[0].step not in redo:
            raise InputError(
                f"{amendment.stored.folder.path} was left untouched, because its samples no longer "
                f"come out as stored: {_told(amendment, found[0])}. Probably a data file, outside "
                "script or library that it or the generator uses has changed. Undo the change, or "
                f"replace all results with {redo_option([GENERATOR])}."
                f"{'' if found[0].same_machine else other_machine()}"
            )
        amendment = amendment.redoing([found[0].step])
    return amendment


def check_new_code(amendment: Amendment, runner: Runner) -> None:
    """Results are deleted only for code that works where the old did."""
    study, run = amendment.study, amendment.stored
    if amendment.redone and (broken := stored.first_breakage(study, runner, run, amendment.redone)):
        sample, key, failure = broken
        raise InputError(
            f"{run.folder.path} was left untouched, because {key} now fails in the cell of "
            f"{study.design.describe(sample)}, wherever it was tried: {failure.cause}\n"
            f"{failure.traceback.rstrip()}\nMend it. If it is meant to fail there, give up the old "
            f"results by running the spec with {named('discard', True)} too."
        )


def check_data_can_be_had(amendment: Amendment, *, retry_failed: bool) -> None:
    """A generator that does not repeat would give an analysis other data than the rest had."""
    run, steps = amendment.stored, amendment.study.pipeline.steps
    repeats = steps[0].repeatable and not run.manifest.needs_whole_samples
    needing = retry_failed or any(step.key not in amendment.kept for step in steps)
    if needing and not repeats and GENERATOR in amendment.kept and run.begun:
        raise InputError(
            f"{run.folder.path} was left untouched: its generator is declared with "
            "repeatable=False, so the data of its samples cannot be made again for an analysis. "
            f"Replace all results with {redo_option([GENERATOR])}, or start a new run."
        )


def _told(amendment: Amendment, found: Difference) -> str:
    return f"{found.step} gives {found.what} in {amendment.study.design.describe(found.sample)}"
