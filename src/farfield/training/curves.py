"""TensorBoard curves. They carry no clock times, so that equal runs give equal files."""

from collections.abc import Iterable
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

Point = tuple[int, dict[str, float]]  # a step, and each curve's value at it


def append_points(out_dir: Path, points: Iterable[Point]) -> None:
    with (out_dir / "events.out.tfevents.farfield").open("ab") as file:
        for step, values in points:
            summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()])
            RecordWriter(file).write(Event(step=step, summary=summary).SerializeToString())
