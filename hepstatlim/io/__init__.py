"""Readers of outside formats. They return models and arrays."""
