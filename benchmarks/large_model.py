"""Train, save and load a model whose Φ is over 2 GiB.

    python -m benchmarks.large_model FILE.vw

FILE should have about 100,000 distinct words.
"""

import numpy as np

import hartm_spark
from benchmarks.common import arguments, table, train


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--topics", type=int, default=5600)
    args = parser.parse_args()
    settings = ("init=random", "document_passes=2", "holdout=0")
    run = train([args.data], args.work / "large", "--levels", args.topics, "--passes", 1, settings=settings)
    phi = hartm_spark.load(args.work / "large").levels[0].phi()
    np.testing.assert_allclose(phi.sum(0, dtype=np.float64), 1, rtol=1e-4)
    table(
        ("Φ, GiB", "Whole job, s", "Driver, GB", "All processes, GB"),
        (phi.nbytes / 2**30, run.seconds, run.driver_bytes / 1e9, run.total_bytes / 1e9),
    )


if __name__ == "__main__":
    main()
