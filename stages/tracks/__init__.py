"""Takes the returns near the envelope. Gives objects, followed over frames, and which of them intrude.

Mark      A return's evidence is its depth inside the envelope, in sigmas of the axis and the beam together. The lamina
          adds or takes up to half a sigma, and never rejects a return.
Detect    Clusters have no least size. Only the returns inside the envelope give a cluster's place, so an obstacle that
          touches a wall is still found.
Add up    Evidence adds up over frames, and fades in 0.7 s. One frame gives at most 6. At 5.5 an object is
          `unconfirmed`, and at 9 it is an intruder. A stray, a flake or a bird adds up only if it stays in place.
Foresee   Across the track, an object is followed by its two ends, from 5 m beside the axis. A hidden end counts as the
          far side of what hides it.
End       An intruder ends only by evidence.
"""
