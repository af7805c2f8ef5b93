"""Posteriors of the signal strength, and the intervals that they give."""
