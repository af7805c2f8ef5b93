"""Exact constructions for one count in which the nuisances are profiled."""
