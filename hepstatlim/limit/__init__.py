"""The limit against mass: its curve, its error band and its crossing with theory."""
