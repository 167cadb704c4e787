"""`farfield score`: anyone's references and hypotheses, given as files."""
