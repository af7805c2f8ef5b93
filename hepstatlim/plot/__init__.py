"""Figures of finished results, in mplhep."""
