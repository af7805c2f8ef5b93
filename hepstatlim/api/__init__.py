"""The public functions: open paths, resolve options, run a method, attach its error."""
