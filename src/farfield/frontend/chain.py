"""A front-end file: which microphones are read, and the blocks that they pass through."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import field_serializer, field_validator, model_validator

from farfield.errors import InputError
from farfield.frontend.block import Block
from farfield.frontend.pick import ChannelList, Pick
from farfield.jobs.own_files import files_behind, files_under, find_class
from farfield.settings import Settings, find_conf, parse_settings, read_yaml

BLOCKS = {
    "pick": "farfield.frontend.pick:Pick",
    "delay_and_sum": "farfield.frontend.delay_and_sum:DelayAndSum",
    "mvdr": "farfield.frontend.mvdr:Mvdr",
    "steered_mvdr": "farfield.frontend.steered:SteeredMvdr",
    "wpe": "farfield.frontend.wpe:Wpe",
    "mask_mvdr": "farfield.frontend.mask_mvdr:MaskMvdr",
    "gss": "farfield.frontend.gss:Gss",
    "tracked": "farfield.frontend.tracked:Tracked",
    "select_channels": "farfield.frontend.channel_selection:ChannelSelection",
}
_NAMES = {path: name for name, path in BLOCKS.items()}


def block_name(block: Block) -> str:
    """What a front-end file calls this block."""
    path = f"{type(block).__module__}:{type(block).__qualname__}"
    return _NAMES.get(path, path)


def _parse_block(entry: Any) -> Block:
    if isinstance(entry, Block):
        return entry
    if isinstance(entry, str):
        entry = {entry: {}}
    if not isinstance(entry, dict) or len(entry) != 1:
        raise ValueError("write each block as '- name' or '- name:' with its settings indented under the name")
    [(name, settings)] = entry.items()
    try:
        return parse_settings(find_class(str(name), BLOCKS, Block, "block"), {} if settings is None else settings, name)
    except InputError as error:
        raise ValueError(str(error)) from None


class Frontend(Settings):
    """A checked chain of blocks. Its JSON dump holds every setting, defaults included, and loads again."""

    name: str
    source: Literal["array", "headsets"] = "array"
    channels: ChannelList | None = None  # the array's, counted from 1; None, written `all`, is all
    blocks: tuple[Block, ...] = ()

    @field_validator("channels", mode="before")
    @classmethod
    def _parse_all(cls, given: Any) -> Any:
        return None if isinstance(given, str) and given.lower() == "all" else given

    @field_validator("blocks", mode="before")
    @classmethod
    def _parse_blocks(cls, entries: Any) -> list[Block]:
        if not isinstance(entries, list | tuple | None):
            raise ValueError("expected a list, with '- ' before each block")
        return [_parse_block(entry) for entry in entries or ()]

    @field_serializer("blocks")
    def _dump_blocks(self, blocks: tuple[Block, ...]) -> list[dict[str, Any]]:
        return [{block_name(block): block.model_dump(mode="json", by_alias=True)} for block in blocks]

    @model_validator(mode="after")
    def _check_chain(self) -> Self:
        if self.uses_headsets and (self.channels or self.blocks):
            raise ValueError("headsets are used as they are, without 'channels' or 'blocks'")
        for block in self.blocks[:-1]:
            if block.gives == "segments":
                raise ValueError(f"'{block_name(block)}' gives one signal a segment, so it must be the last block")
        if self._output_channels() is None:
            raise ValueError("the number of output channels is open; list 'channels', or end in a beamformer or 'pick'")
        return self

    def _output_channels(self) -> int | None:
        count = self.microphones
        for block in self.blocks:
            count = block.output_channels(count)
        return count

    @property
    def streams(self) -> int:
        """How many parallel signals the recogniser is given."""
        return self._output_channels() or 1

    @property
    def uses_headsets(self) -> bool:
        return self.source == "headsets"

    @property
    def array_channels(self) -> list[int] | None:
        """The array channels that are read, from 0; None is all."""
        if self.uses_headsets:
            return []
        return None if self.channels is None else [channel - 1 for channel in self.channels]

    @property
    def microphones(self) -> int | None:
        """How many microphones hear each segment; None is the whole array."""
        if self.uses_headsets:
            return 1
        return None if self.channels is None else len(self.channels)

    @property
    def per_segment(self) -> bool:
        return any(block.gives == "segments" for block in self.blocks)

    @property
    def needs_activity(self) -> bool:
        return any(block.needs_activity for block in self.blocks)

    @property
    def needs_geometry(self) -> bool:
        return any(block.needs_geometry for block in self.blocks)

    @property
    def copies_audio(self) -> bool:
        return any(block.copies_audio for block in self.blocks)

    @property
    def drops_dead_channels(self) -> bool:
        """Where rows are counted, one that is left out keeps its place, and is silent."""
        return bool(self.blocks) and self.streams == 1 and not any(isinstance(block, Pick) for block in self.blocks)

    def channels_to_open(self, available: Iterable[int]) -> list[int]:
        """Those that are read, and the recording's first, whose clock the others are brought to."""
        available = sorted(available)
        return sorted({available[0], *(self.array_channels or available)})

    def input_files(self) -> list[Path]:
        """The source files of users' own blocks with all that they import, and the files that any block reads."""
        own = [block for block in self.blocks if block_name(block) not in BLOCKS]
        read = files_under(path for block in self.blocks if block not in own for path in block.input_files())
        return sorted({*read, *(path for block in own for path in files_behind(block, Block, block.input_files()))})


def load_frontend(name_or_file: str | Path) -> Frontend:
    """A YAML file, or a name in `conf/frontend`."""
    path = find_conf("frontend", str(name_or_file))
    return parse_settings(Frontend, {"name": path.stem, **read_yaml(path)}, path)
