"""Confidence regions in two parameters.

A `Plane` fits a model with the two parameters held or free. `survey` maps the observed statistic on
a grid, `critical` finds its critical value where the contour passes, from the toys of `throwing`,
and `contours` joins the two into a result.
"""
