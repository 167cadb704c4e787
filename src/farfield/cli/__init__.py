"""The `farfield` command and the scripts in `local/`, `steps/` and `utils/`."""
