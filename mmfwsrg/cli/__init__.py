"""One file per verb, each with `add_arguments` and `run`. Heavy imports wait until `run`."""
