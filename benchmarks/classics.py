"""LSI against SciPy, and Pachinko allocation's super-topics, on the yardstick's split.

python -m benchmarks.classics SPLIT
"""

import json
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import svds
from sklearn.metrics import normalized_mutual_info_score

import hartm_spark
from benchmarks.common import arguments
from hartm_spark.analysis.scores import hellinger


def main() -> None:
    split = arguments(__doc__).parse_args().data
    counts, meta = sp.csr_array(sp.load_npz(split / "train.npz")), json.loads((split / "meta.json").read_text())
    lsi: Any = hartm_spark.fit(counts, 100, model="lsi", global_weight="none", repeat_limit=0)
    exact = np.sort(svds(counts.astype(float).log1p(), 100, return_singular_vectors=False))[::-1]
    print(f"LSI, 100 components: singular values within {np.abs(lsi.singular_values / exact - 1).max():.4%} of SciPy's")

    model = hartm_spark.fit(counts, [6, 20], tokens=meta["words"], model="pachinko")
    phi = model.levels[0].phi()
    nearest = min(hellinger(phi, np.roll(phi, shift, 1), 0).min() for shift in range(1, phi.shape[1]))
    nmi = normalized_mutual_info_score(meta["groups"], model.transform(counts)[0].argmax(1))
    print(f"Pachinko 6,20: super-topics are at least {nearest:.2f} apart (Hellinger); NMI with the groups {nmi:.2f}")
    print(*model.levels[0].names, sep="\n")


if __name__ == "__main__":
    main()
