"""The hierarchy as a tree in the terminal."""

import numpy as np
from rich.text import Text
from rich.tree import Tree

from hartm_spark.model.hierarchy import Hierarchy, Topic

_MORE_WORDS, _OTHER_TOKENS = 6, 2


def tree(model: Hierarchy) -> Tree:
    """A topic with several parents is shown in full under its likeliest one, and by name under the others."""
    sizes = " > ".join(str(len(level.psi)) for level in model.levels)
    root = Tree(Text(f"{sizes} topics", "bold"), guide_style="dim")
    for column in range(len(model.levels[0].psi)):
        _add(root, model, 0, column)
    return root


def printable(text: str) -> str:
    """Users' text must not reach the terminal as control codes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _add(node: Tree, model: Hierarchy, depth: int, column: int) -> None:
    branch = node.add(_line(model, model.levels[depth].topics[column]))
    if depth + 1 == len(model.levels):
        return
    below = model.levels[depth + 1]
    homes = np.where(below.edges, below.parents, -1).argmax(1)
    for child in sorted(np.flatnonzero(below.edges[:, column]), key=lambda child: homes[child] != column):
        if homes[child] == column:
            _add(branch, model, depth + 1, child)
        else:
            topic, home = below.topics[child], model.levels[depth].topics[homes[child]]
            branch.add(Text(f"{topic.id} {printable(topic.name)} (also under {home.id})", "dim"))


def _line(model: Hierarchy, topic: Topic) -> Text:
    main, *others = (modality.name for modality in model.pipeline.modalities)
    named = {word for term in topic.name.split(", ") for word in (term, *term.split(" "))}
    words = [word for word in topic.top[main] if word not in named][:_MORE_WORDS]
    line = Text.assemble((topic.id, "cyan"), " ", (printable(topic.name), "bold"), (f" ({topic.share:.1%})", "dim"))
    line.append(f"  {printable(', '.join(words))}" if words else "")
    for name in others:
        line.append(printable(f"  [{name}: {', '.join(topic.top[name][:_OTHER_TOKENS])}]"), "green")
    return line
