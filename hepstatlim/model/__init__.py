"""Immutable models and results, with no input or output."""
