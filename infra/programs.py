"""What SageMaker and Glue run in their own images: our package, our entry points, and every wheel that they need."""

import shutil
import tarfile
import tempfile
from pathlib import Path
from zipfile import ZipFile

from infra.layers import PACKAGE, built, copy_package, sources
from infra.wheels import GLUE, GLUE_PYTHON, INFERENCE, wheels_for
from precedent.cloud.inference import freeze

ENTRY_POINTS = Path(__file__).with_name("sagemaker")


def glue_wheels() -> Path:
    """One zip, laid out as Glue asks. None is left out, since there pip checks what each depends on."""
    wheels = sorted(wheels_for(GLUE, GLUE_PYTHON, without=()))

    def build(folder: Path) -> None:
        with ZipFile(folder / "wheels.zip", "w") as archive:
            for wheel in wheels:
                archive.write(wheel, f"wheels/{wheel.name}")
            pins = ("{}=={}\n".format(*wheel.name.split("-")) for wheel in wheels)
            archive.writestr("wheels/requirements.txt", "".join(pins))

    return built("glue-wheels", wheels, build) / "wheels.zip"


def job_code() -> Path:
    """Apart from the wheels, so that a change of code uploads little."""
    return built("job-code", sources(PACKAGE), copy_package)


def endpoint_model(home: Path) -> Path:
    """A model.tar.gz that serves the live model of a local home, laid out as the inference image expects."""
    wheels, script = wheels_for(INFERENCE), ENTRY_POINTS / "inference.py"
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch)
        freeze(home, model)

        def build(folder: Path) -> None:
            code = copy_package(model / "code")
            _copy({script, *wheels}, code)
            names = sorted(f"/opt/ml/model/code/{wheel.name}" for wheel in wheels)
            (code / "requirements.txt").write_text("\n".join(["--no-index", *names, ""]))
            with tarfile.open(folder / "model.tar.gz", "w:gz", compresslevel=1) as archive:
                for path in model.iterdir():
                    archive.add(path, path.name)

        return built("endpoint", [*sources(PACKAGE), *sources(model), script, *wheels], build) / "model.tar.gz"


def _copy(files: set[Path], folder: Path) -> None:
    for file in files:
        shutil.copy(file, folder)
