"""The largest input that is accepted. Each limit is well above real use."""

MAX_SAMPLES = 30_000  # in one analysis; LAPACK cannot index the workspace of a much larger kernel
MAX_REGIONS = 2_000
MAX_VOLUMES = 20_000  # in one run
MAX_VOXELS = 100_000_000  # in one volume
MAX_TR = 30.0  # seconds; a larger number is surely in milliseconds
MAX_CANDIDATES = 2_000  # grid points x step choices, for one method
MAX_PERMUTATIONS = 100_000
MAX_REPEATS = 1_000
MAX_CLASSES = 20
MAX_COHORT_BYTES = 8 * 2**30  # of a .mat file with everyone's networks, which is read whole
MAX_TABLE_BYTES = 500 * 2**20
