"""Speech recognition with distant microphone arrays. See docs/python.md."""

import importlib
import os
from typing import TYPE_CHECKING

from farfield.errors import InputError

# A name's module is imported on first use, as it needs numpy and more. Type checkers and editors read the imports.
_MODULES: dict[str, str] = {
    "ArrayGeometry": "farfield.audio.geometry",
    "Diarization": "farfield.diarize.diarizer",
    "Diarizer": "farfield.diarize.diarizer",
    "Directions": "farfield.localize.localizer",
    "EnhancedTurn": "farfield.frontend.enhancer",
    "Enhancement": "farfield.frontend.enhancer",
    "Enhancer": "farfield.frontend.enhancer",
    "Localizer": "farfield.localize.localizer",
    "TimedWord": "farfield.transcribe.transcript",
    "Transcriber": "farfield.transcribe.transcriber",
    "Transcript": "farfield.transcribe.transcript",
    "TranscriptSegment": "farfield.transcribe.transcript",
}
__all__ = [
    "ArrayGeometry",
    "Diarization",
    "Diarizer",
    "Directions",
    "EnhancedTurn",
    "Enhancement",
    "Enhancer",
    "InputError",
    "Localizer",
    "TimedWord",
    "Transcriber",
    "Transcript",
    "TranscriptSegment",
]

if TYPE_CHECKING:
    from farfield.audio.geometry import ArrayGeometry
    from farfield.diarize.diarizer import Diarization, Diarizer
    from farfield.frontend.enhancer import EnhancedTurn, Enhancement, Enhancer
    from farfield.localize.localizer import Directions, Localizer
    from farfield.transcribe.transcriber import Transcriber
    from farfield.transcribe.transcript import TimedWord, Transcript, TranscriptSegment
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'farfield' has no attribute '{name}'")
        return getattr(importlib.import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__


if not os.access(__path__[0], os.W_OK):
    from farfield.read_only import find_room_for_kernels

    find_room_for_kernels()
