"""Label a model's topics from the top down, so that each question can name the parent's new label."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from hartm_spark.analysis.typical import members
from hartm_spark.errors import InputError, listing
from hartm_spark.model.hierarchy import Topic
from hartm_spark.views.graph import Graph
from hartm_spark.workflows.llm import prompts
from hartm_spark.workflows.llm.chat import ChatServer, ServerError
from hartm_spark.workflows.models import OpenModel
from hartm_spark.workflows.names import renamed, store_names

log = logging.getLogger(__name__)

_GIVEN = ("user", "seed")
_MOST_FAILURES = 3  # topics in a row


@dataclass
class Labels:
    names: dict[str, str] = field(default_factory=dict)  # by topic id
    unusable: list[str] = field(default_factory=list)  # topics that got a refusal, nonsense or another topic's label
    failure: Exception | None = None  # why the server left some topics unanswered


class Questions:
    """What will be sent: a question for each topic that no person has named."""

    def __init__(self, opened: OpenModel) -> None:
        model = opened.model.with_topics("rename")
        table = opened.documents()
        self._model = model
        self._graph = Graph.of(model)
        self.subjects = model.subjects
        self.topics = [topic for topic in self.subjects if topic.named_by not in _GIVEN]
        self._titles: dict[str, list[str]] = {}
        if table and "title" in table.columns and model.reading.get("keep_text", True):
            for topic_id, found in members(model, table, prompts.TITLES).items():
                self._titles[topic_id] = [row["title"] for row in found.typical if row["title"]]

    @property
    def summary(self) -> str:
        titles = f"up to {prompts.TITLES} typical titles" if any(self._titles.values()) else "no titles"
        return (
            f"for each of {len(self.topics):,} topics, its {prompts.WORDS} top words, its parent's name, {titles}, "
            "and no other text of any document"
        )

    def about(self, topic: Topic, new_names: dict[str, str]) -> str:
        """The question. `new_names` are the labels that have been given so far."""
        above = self._graph.parents[topic.id]
        parent = new_names.get(above[0].parent, self._graph.topics[above[0].parent].name) if above else None
        words = topic.top[self._model.pipeline.main.name]
        return prompts.question(words, parent, self._titles.get(topic.id, []))

    def taken_labels(self, topic: Topic, new_names: dict[str, str]) -> Iterator[str]:
        """The labels that this topic's must differ from: those on its level, and its parents' unless it is alone."""
        parents = {edge.parent for edge in self._graph.parents[topic.id] if len(self._graph.children[edge.parent]) > 1}
        for other in self.subjects:
            if other is not topic and (other.level == topic.level or other.id in parents):
                yield new_names.get(other.id, other.name)


def rename_topics(
    opened: OpenModel, server: ChatServer, on_topic: Callable[[Topic, str | None], None] = lambda *_: None
) -> None:
    """Store a generated label for every topic that gets a usable one. `on_topic` hears of each as it comes.

    If the server fails part of the way, the labels that it gave are stored, and then its error is raised.
    """
    questions = Questions(opened)
    if not questions.topics:
        log.info("Every topic has a name that a person gave it, so nothing is sent")
        return
    log.info("Sending to %s, for the model %s: %s", server.address, server.model, questions.summary)
    labels = generate_labels(questions, server, on_topic)
    if labels.names:
        store_names(renamed(opened, labels.names, named_by="llm"))
        log.info("Stored %d generated labels. Check them against the words: hartm show MODEL", len(labels.names))
    if labels.failure:
        raise labels.failure
    if not labels.names:
        raise ServerError(f"{server.model} gave no usable label, so nothing is changed; {server.advice}")
    if labels.unusable:
        log.warning(
            "%d topics got no usable label, and keep their names: %s", len(labels.unusable), listing(labels.unusable)
        )


def generate_labels(questions: Questions, server: ChatServer, on_topic: Callable[[Topic, str | None], None]) -> Labels:
    labels = Labels()
    failures = 0
    for topic in questions.topics:
        taken = {name.casefold() for name in questions.taken_labels(topic, labels.names)}
        try:
            label = _label(server, questions.about(topic, labels.names), taken)
        except (ServerError, InputError) as error:
            labels.failure = error
            failures += 1
            if isinstance(error, InputError) or failures == _MOST_FAILURES:
                break
            log.warning("%s keeps its name: %s", topic.id, error)
            continue
        failures = 0
        if label:
            labels.names[topic.id] = label
        else:
            labels.unusable.append(topic.id)
        on_topic(topic, label)
    return labels


def _label(server: ChatServer, question: str, taken: set[str]) -> str | None:
    for asked in (question, prompts.words_alone(question)):
        label = prompts.label_in(server.ask(prompts.conversation(asked)), question)
        if label and label.casefold() not in taken:
            return label
    return None
