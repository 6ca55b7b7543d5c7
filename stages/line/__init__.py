"""Takes a learned line and the range image. Gives the place on it, the far axis, and the returns of known fixtures.

Follow   The ride's course is built by laying each frame's rails on the last one's. Its drift is removed by fitting
         each frame's far returns to what was later seen there from close by.
Learn    Each metre keeps its turn, the cells around it that hold a surface, and a signature: how near the surroundings
         come in 16 directions. A later ride is laid where most of its 100 m windows agree.
Search   Signatures from 10 to 30 m ahead add to the odds of every metre. A place must beat both an unknown line and
         any other place. Until it has fitted for 10 m, it is used for one thing: `clear_m` stops at its switches.
Fit      The learned centre line is laid into the frame, and corrected by the surroundings. In the last 40 m of a
         route, the range of the buffers gives the place. Buffers are whatever stands over both rails there.
Check    Where the rails or the surroundings contradict the line, the frame works as with no line. Where only the
         frame's far axis differs, both are watched.
"""
