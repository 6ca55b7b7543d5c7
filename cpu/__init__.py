"""The dense stages in Numba. `gpu/` has the same three, and both equal `tests/oracle.py` bit for bit.

Project   The range image of the ±30° ahead: near range, far range (the second echo, else the near one), intensity
          and validity.
Lamina    Centre minus surround on disparity (1 / range), with centres of 3, 5 and 9 rays square in surrounds of
          7 × 13, 13 × 25 and 25 × 49. `on` is the largest contrast of a ray that is nearer than its surround, and
          `off` of one that is farther. `hole` is the share of missing returns around it.
Cluster   Rays of a mask join when they are at most 2 rows and 3 columns apart, and their ranges differ by at most
          0.35 m + 6 % of the smaller.

A backend has two calls, `see` and `cluster`. Both take and return host arrays, and keep no state that matters, so
either can be repeated on the other backend.
"""
