"""Who speaks when, from the recording alone."""
