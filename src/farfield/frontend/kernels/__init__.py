"""Pure array functions behind the separation blocks. Spectra are complex64 (bins, channels, frames)."""
