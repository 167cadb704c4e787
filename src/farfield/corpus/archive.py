"""The files of AMI's annotations, from a zip or a folder, read within limits and never unpacked."""

import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import NoReturn, Self
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from farfield.errors import InputError

MAX_FILE_BYTES = 20_000_000  # AMI's largest has 0.9 MB
MAX_TOTAL_BYTES = 2_000_000_000  # AMI's have 0.13 GB
MAX_ENTRIES = 100_000
MEETINGS = "corpusResources/meetings.xml"
SIMULATION = "simulation.json"
NITE = "http://nite.sourceforge.net/ "  # how the parser spells the prefix `nite:`
_FOLDERS = ("words", "segments", "movement", "headGesture")


def _is_read(name: str) -> bool:
    folder, _, file = name.partition("/")
    return name in (MEETINGS, SIMULATION) or (folder in _FOLDERS and file.endswith(".xml") and "/" not in file)


class Archive:
    """Annotation files by names such as `words/ES2002a.A.words.xml`, which may lie inside one wrapping folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._zip = None
        if path.is_dir():
            found = [*path.glob(MEETINGS), *sorted(path.glob(f"*/{MEETINGS}"))]
            root = found[0].parents[1] if found else path
            in_folders = [file for top in _FOLDERS for file in root.glob(f"{top}/*")]
            files = [*root.glob(SIMULATION), *in_folders, *found[:1]]
            sizes = {file.relative_to(path).as_posix(): file.stat().st_size for file in files}
        else:
            try:
                self._zip = zipfile.ZipFile(path)
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from None
            except zipfile.BadZipFile:
                raise InputError(f"{path}: not a zip file, or only part of one; download it again") from None
            sizes = {entry.filename: entry.file_size for entry in self._zip.infolist()}
        try:
            self._index(sizes)
        except InputError:
            self.__exit__()
            raise

    def _index(self, sizes: dict[str, int]) -> None:
        if len(sizes) > MAX_ENTRIES:
            raise InputError(f"{self.path}: has {len(sizes):,} files; the limit is {MAX_ENTRIES:,}")
        lists = [name for name in sizes if PurePosixPath(name).match(MEETINGS)]
        if not lists:
            raise InputError(f"{self.path}: has no {MEETINGS}; expected AMI's manual annotations")
        self._prefix = min(lists, key=len).removesuffix(MEETINGS)
        inside = {
            name.removeprefix(self._prefix): size for name, size in sizes.items() if name.startswith(self._prefix)
        }
        self.sizes = {name: size for name, size in sorted(inside.items()) if _is_read(name)}
        for name, size in self.sizes.items():
            if size > MAX_FILE_BYTES:
                raise InputError(f"{self.where(name)}: has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")
        if (total := sum(self.sizes.values())) > MAX_TOTAL_BYTES:
            raise InputError(f"{self.path}: holds {total:,} bytes of annotations; the limit is {MAX_TOTAL_BYTES:,}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._zip:
            self._zip.close()

    def __contains__(self, name: str) -> bool:
        return name in self.sizes

    def where(self, name: str) -> Path:
        return self.path / self._prefix / name

    def files_on_disk(self) -> list[Path]:
        return [self.path] if self._zip else [self.where(name) for name in self.sizes]

    def read(self, name: str) -> bytes:
        if not self._zip:
            return self.where(name).read_bytes()
        try:
            with self._zip.open(self._prefix + name) as file:
                return file.read(self.sizes[name])
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{self.where(name)}: cannot be unpacked ({error})") from None

    def elements(self, name: str) -> list[Element]:
        """The children of an XML file's root; none if the file is absent or empty."""
        if not self.sizes.get(name):
            return []

        def refuse_doctype(*_: object) -> NoReturn:
            raise InputError(f"{self.where(name)}: has a DOCTYPE, which AMI's files lack and which could expand freely")

        # Expat feeds the tree builder directly, so the million words of AMI are parsed without running Python code.
        builder, parser = TreeBuilder(), expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = refuse_doctype
        parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
        parser.CharacterDataHandler = builder.data
        try:
            parser.Parse(self.read(name), True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise InputError(f"{self.where(name)}: damaged XML ({error})") from None
        return list(builder.close())
