"""One folder for each stage, in the order of the data. A stage imports only `core` and the stages before it.

admission, layout, echoes, plane, axis, motion, visibility, tracks, decision
"""
