"""In which precision a pretrained model multiplies. Torch is imported only where it will run the model."""

from farfield.choices import Device
from farfield.errors import InputError
from farfield.jobs.gpus import kernel_device


def choose_precision(asked: str, device: Device, may_be_int8: bool = True) -> str:
    """Settle `auto`: int8 on x86, unless it has matrix units; else bfloat16 where the hardware has it; else float32."""
    from farfield.jobs.processor import HAS_AMX, HAS_AVX2

    has_int8 = HAS_AVX2 and kernel_device(device) is None
    if asked == "int8" and not has_int8:
        raise InputError("precision int8 is for x86 processors with AVX2; set 'precision: auto', or the device to cpu")
    if asked != "auto":
        return asked
    if has_int8 and may_be_int8 and not HAS_AMX:
        return "int8"
    from farfield.training.devices import choose_device, has_bfloat16

    return "bfloat16" if has_bfloat16(choose_device(device)) else "float32"
