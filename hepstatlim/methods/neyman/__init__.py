"""The Neyman construction, its orderings and its special cases."""
