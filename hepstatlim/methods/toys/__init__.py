"""Limits, tests and intervals from toys.

One pool of toys serves every hypothesis. It is drawn from a mixture of a few sources, chosen to
fill the tails that matter, and each toy is weighted by its probability under the hypothesis over
that under the mixture (Veach and Guibas, SIGGRAPH 1995).
"""
