"""Making Laya ready for a local worker. Each step is skipped when its result is there and intact."""

import tempfile
from collections.abc import Callable

from pi_session_memory.errors import ModelError
from pi_session_memory.models.checkpoint import Checkpoint, Selection, check_checkpoint, selected
from pi_session_memory.models.code import check_laya_code, laya_is_installed
from pi_session_memory.models.files import UnavailableError, fetch
from pi_session_memory.models.pins import PINS
from pi_session_memory.models.runtime import tune_runtime
from pi_session_memory.notes.gates import readouts
from pi_session_memory.notes.gates.calibration import calibrate
from pi_session_memory.notes.gates.judge import NO_EXTRA

Say = Callable[[str], None]


def set_up_laya(say: Say) -> tuple[Checkpoint, readouts.Calibration]:
    """Raises UnavailableError when Laya cannot be had, and ModelError when what is there is refused."""
    if not laya_is_installed():
        raise UnavailableError(NO_EXTRA)
    say(f"Code: {check_laya_code()}")
    tune_runtime()
    checkpoint = _obtain(selected(), say)
    say(f"Checkpoint: {checkpoint.label}")
    calibration = readouts.load(checkpoint)
    if calibration is None:
        readouts.folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=readouts.folder()).close()  # fail now, and not after minutes of work
    from pi_session_memory.notes.gates.kernels import choose

    choice = choose(checkpoint)
    say(f"Kernel: {choice}")
    if calibration is None:
        calibration = calibrate(checkpoint.folder, choice.kernel)
        readouts.save(checkpoint, calibration)
    return checkpoint, calibration


def _obtain(selection: Selection, say: Say) -> Checkpoint:
    folder = selection.folder
    if not selection.named and not selection.stand_in:
        fetch(PINS.checkpoint)
        return selection.expected()
    try:
        return check_checkpoint(selection)
    except ModelError as error:
        # A folder that the user named is written to only while it holds nothing.
        if not selection.stand_in or (selection.named and folder.exists() and any(folder.iterdir())):
            cause = str(error).partition("; run")[0]
            wanted = "an intact stand-in" if selection.stand_in else PINS.checkpoint.repository
            raise ModelError(f"{cause}; PI_SESSION_MEMORY_LAYA_CHECKPOINT must name {wanted}, or be unset") from error
    encoder = PINS.stand_in_encoder
    say(f"Building the stand-in over {encoder.repository} in {folder}")
    source = fetch(encoder)
    from pi_session_memory.models.stand_in import build_stand_in

    build_stand_in(folder, source, encoder.repository)
    return selection.expected()
