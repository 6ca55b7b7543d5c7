"""What is taken to be true of every sensor, vehicle and person. Each number stands here once."""

# A beam is about 1.2 mrad wide, and answers from anywhere in its spot: as a sigma, that is its width over √12.
BEAM_SIGMA_RAD = 3.5e-4
RANGE_SIGMA_M = 0.012  # data sheets give 1 to 2 cm

HARDEST_BRAKING_MPS2 = 5.0  # above any tram's emergency brake
USUAL_ACCELERATION_MPS2 = 1.0  # of traction or a service brake
LONGEST_GAP_S = 1.0  # frames farther apart share too little of their view to be compared
PERSON_HEIGHT_M, PERSON_WIDTH_M, PERSON_DEPTH_M = 1.6, 0.4, 0.25  # a small adult
WALKING_MPS = 1.5  # briskly
LONGEST_SWEEP_S = 0.25  # the slowest LiDAR turns five times a second
SHOWN_RAYS = 3  # so many returns show a person; fewer may be strays
DOUBT_SIGMAS = 2.0  # a measurement counts at the safer end of so many sigmas
