"""One file with all that a colleague needs to read a run, and to repeat it."""

import sys
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

import taxosim
from taxosim.errors import InputError, printable
from taxosim.options import named, shell_line
from taxosim.pages.folder import replacing_file
from taxosim.pages.formats import defuse
from taxosim.pages.tables import Coverage
from taxosim.simulation.batch import Failure, Incidents
from taxosim.simulation.report.page import report
from taxosim.simulation.runs import Run, as_run
from taxosim.simulation.sharing.columns import Long
from taxosim.simulation.sharing.export import write_flat
from taxosim.simulation.sharing.methods import caveats, describe
from taxosim.simulation.sharing.software import python_files
from taxosim.simulation.sharing.study_files import StudyFiles, study_files
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.inputs import keep_inputs
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.metadata import conform
from taxosim.simulation.store.verification import begun_chunks, read_chunk
from taxosim.simulation.store.writer import write_chunk
from taxosim.simulation.usercode.library import INSTALLED
from taxosim.text import first_few


def archive(
    run: Run | str | PathLike[str], path: str | PathLike[str], *, allow_paths: bool = False
) -> Path:
    """Write one zip file for OSF, Zenodo or a colleague.

    It has the spec, code and data files, the results as a cube and as CSV, the report, the methods
    text, the software's versions, and the commands that repeat the run. Logs and tracebacks stay
    out, and so do your machine's paths and names. Notes on what it holds go to standard error.

    Parameters
    ----------
    run : Run, str or path
        The run, or its folder.
    path : str or path
        The file, which must end in ``.zip``. ``taxosim.open`` reads it as it does a run's folder.
    allow_paths : bool, default False
        Go on although a path of your machine cannot be taken out, as in a factor's levels.

    Returns
    -------
    pathlib.Path

    Examples
    --------
    >>> taxosim.open(taxosim.archive("runs/example", "example.zip")).status()["done"]
    20
    """
    if Path(path).suffix.lower() != ".zip":
        raise InputError(f"{path}: an archive's file must end in .zip")
    manifest = (run := as_run(run)).manifest
    study = study_files(run.folder, manifest)
    if not allow_paths and (found := [*_with_paths(run.folder, manifest, study)]):
        raise InputError(
            f"Paths of this machine would stay in {first_few(dict.fromkeys(found), 5)}. Give them "
            f"from the spec's folder and run it again, or accept them with {named('allow_paths')}."
        )
    with replacing_file(path) as file, tempfile.TemporaryDirectory(dir=file.parent) as name:
        root = Path(name)
        _copy_run(run.folder, manifest, Folder(root / "run"), study)
        # All else is made from that copy, and so can hold nothing that was taken out of it.
        copy, form = Run(root / "run"), Long(study.manifest)
        coverage = write_flat(copy.folder, study.manifest, form, root / "results.csv")
        codebook = pd.DataFrame(form.codebook(), columns=["column", "meaning"])
        report(copy, root / "report.html")
        notes = [*study.notes, *([str(coverage)] if coverage.pending else [])]
        texts = {
            "README.md": _instructions(copy, replace(study, notes=notes), coverage),
            "methods.md": describe(copy),
            "codebook.csv": defuse(codebook).to_csv(index=False),
        }
        files = {name: text.encode() for name, text in texts.items()}
        files |= study.files | python_files(copy.provenance["versions"])
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
            for each, content in files.items():
                zipped.writestr(f"{study.spec.stem}/{each}", content)
            for made in sorted(root.rglob("*")):
                if made.is_file() and made.suffix != ".taxosim":
                    zipped.write(made, f"{study.spec.stem}/{made.relative_to(root).as_posix()}")
    for note in notes:
        print(printable(f"taxosim: {note}"), file=sys.stderr)
    return Path(path)


def _with_paths(folder: Folder, manifest: Manifest, study: StudyFiles) -> Iterator[str]:
    yield from (name for name, x in study.files.items() if study.scrubber.finds(name, x))
    texts = [variable.name for variable in manifest.variables if variable.dtype == "str"]
    for index in begun_chunks(folder, manifest) if texts else ():
        values = read_chunk(folder, manifest, index)[1].values
        contents = {name: "\n".join(set(values[name].flat)).encode() for name in texts}
        yield from (f"the values of {x}" for x in texts if study.scrubber.finds("", contents[x]))


def _copy_run(folder: Folder, manifest: Manifest, copy: Folder, study: StudyFiles) -> None:
    study.manifest.save(copy)
    conform(copy, study.manifest)
    keep_inputs(copy, study.manifest, study.data)
    for index in begun_chunks(folder, manifest):
        state, chunk = read_chunk(folder, manifest, index)
        if state.damaged:
            raise InputError(f"{state.damaged[0]} is damaged. `taxosim resume` mends the run.")
        failures, warnings = chunk.incidents.failures, chunk.incidents.warnings
        causes = {x: Failure(study.scrubber.message(x.cause), "") for x in {*failures.values()}}
        texts = {x: tuple(map(study.scrubber.message, x)) for x in {*warnings.values()}}
        chunk.incidents = Incidents(
            {place: causes[x] for place, x in failures.items()},
            {place: texts[x] for place, x in warnings.items()},
        )
        write_chunk(copy, study.manifest, index, chunk)


def _instructions(run: Run, study: StudyFiles, coverage: Coverage) -> str:
    manifest, back = study.manifest, "../" * len(study.spec.parent.parts)
    words = ["taxosim", "run", study.spec.name, "--out", f"{back}again"]
    if manifest.shard.count > 1:
        words += ["--shard", f"{manifest.shard.number}/{manifest.shard.count}"]
    loader = PackageLoader("taxosim.simulation.sharing", "")
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True)
    return (
        environment.get_template("instructions.md").render(
            spec=manifest.spec,
            study=study,
            coverage=coverage,
            versions=run.provenance["versions"],
            present=taxosim.__version__,
            command=shell_line(words),
            back=back,
            varying=[
                x
                for key in manifest.unrepeatable
                for x in manifest.outputs.get(key, key.split(".")[-1:])
            ],
            modules=INSTALLED
            if any(x.startswith(f"{INSTALLED}/") for x in manifest.sources)
            else "",
            notes=[*study.notes, *caveats(manifest)],
            amendments=manifest.amendments,
        )
        + "\n"
    )
