"""The answers of the JSON API that need only the model."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from hartm_spark.analysis.neighbours import NoKnownWordsError, label_text
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.serve.colouring import spans
from hartm_spark.views.graph import Graph

MOST_CHARACTERS = 200_000  # of a text that is shown


class Tree:
    def __init__(self, model: Hierarchy) -> None:
        self.model = model
        self._axis = TopicAxis.of(model)
        self._topics = model.subjects

    def warm_up(self) -> None:
        """Load the kernels and the vocabulary now, so that the first visitor does not wait for them."""
        with suppress(InputError):  # If texts cannot be labelled, as when an encoder is missing, that request says so.
            self.labelled(" ".join(self._topics[0].top[self.model.pipeline.main.name]))

    def topics(self) -> dict[str, Any]:
        graph = Graph.of(self.model)
        records = [
            self.named(at)
            | {
                "share": float(topic.share),
                "stability": topic.stability,
                "parents": [edge.parent for edge in graph.parents[topic.id]],
                "words": topic.top[self.model.pipeline.main.name],
            }
            for at, topic in enumerate(self._topics)
        ]
        return {"topics": records}

    def labelled(self, text: str) -> tuple[dict[str, Any], np.ndarray | None]:
        """The answer, with no similar documents, and the text's θ if it has one."""
        try:
            row = label_text(self.model, text)
        except NoKnownWordsError:
            status = "no_known_words" if any(map(str.isalnum, text)) else "empty"
            return {"status": status, "fit": None, "path": [], "topics": [], "spans": [], "similar": []}, None
        mixture = self._axis.mixtures(row).toarray()[0]
        entries = row["topics"][0].as_py()
        answer = {
            "status": row["status"][0].as_py(),
            "fit": round(row["fit"][0].as_py(), 4),
            "path": row["path"][0].as_py(),
            "topics": self.listed((self._axis.ids.index(one["topic"]), one["probability"]) for one in entries),
            "spans": spans(self.model, text[:MOST_CHARACTERS], mixture),
            "similar": [],
        }
        return answer, mixture

    def named(self, at: int) -> dict[str, Any]:
        topic = self._topics[at]
        return {"topic": topic.id, "name": topic.name, "level": topic.level}

    def listed(self, entries: Iterable[tuple[int, float]]) -> list[dict[str, Any]]:
        return [self.named(at) | {"probability": round(probability, 4)} for at, probability in entries]
