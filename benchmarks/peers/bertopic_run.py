"""BERTopic on ready vectors. It runs in an environment of its own, and imports nothing of ours.

python bertopic_run.py TEXTS.json VECTORS.npy TOPICS SEED...

Prints, as JSON, each document's topic for each way of running it and each seed.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from bertopic import BERTopic
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from umap import UMAP


def main() -> None:
    texts = json.loads(Path(sys.argv[1]).read_text())
    vectors = normalize(np.load(sys.argv[2]))
    topics = int(sys.argv[3])
    found = defaultdict(list)
    for seed in map(int, sys.argv[4:]):
        # BERTopic's own settings for UMAP, with a seed. Its outliers count as one of its topics.
        umap = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=seed)
        model = BERTopic(umap_model=umap, nr_topics=topics + 1)
        labels, _ = model.fit_transform(texts, vectors)
        assigned = labels
        if -1 in labels:
            assigned = model.reduce_outliers(texts, labels, strategy="embeddings", embeddings=vectors)
        found["BERTopic, outliers as one topic"].append(labels)
        found["BERTopic, outliers assigned"].append(assigned)
        found["BERTopic with k-means"].append(KMeans(topics, n_init=3, random_state=seed).fit_predict(umap.embedding_))
    print(json.dumps({name: np.array(runs).tolist() for name, runs in found.items()}))


if __name__ == "__main__":
    main()
