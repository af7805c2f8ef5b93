"""Studies, which run any method as a black box."""
