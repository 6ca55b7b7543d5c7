"""The numbers that define the lamina and clustering, for every backend."""

import numpy as np

SCALES = ((1, 3), (2, 6), (4, 12))  # (a, b): a centre of (2a+1)², in a surround of (2b+1) rows × (4b+1) columns
HOLE_WINDOW = (5, 15)  # rows and columns: wide enough that rings which skip columns still fill it evenly
DISPARITY, VALIDITY = 0, 1
# (source, rows, columns) of each box filter: for each scale the centre's two and the outer two, and last the hole's.
BOXES = np.array(
    [
        (source, *window)
        for a, b in SCALES
        for window in ((2 * a + 1, 2 * a + 1), (2 * b + 1, 4 * b + 1))
        for source in (DISPARITY, VALIDITY)
    ]
    + [(VALIDITY, *HOLE_WINDOW)]
)
MIN_DISPARITY_RANGE_M = 0.05  # nearer is the sensor's own window, and would swamp its surround
MIN_SURROUND_WEIGHT = 0.5  # one valid ray
MIN_CONTRAST_WEIGHT = 8.5  # fewer rays than nine are too noisy a surround

JOIN_ROWS, JOIN_COLUMNS = 2, 3  # bridges one lost ring, and the empty columns of coarse rings
JOIN_M, JOIN_SHARE = 0.35, 0.06  # a body's depth, and the slant of a surface between rays
