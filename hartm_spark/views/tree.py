"""The hierarchy as a tree in the terminal."""

from rich.text import Text
from rich.tree import Tree

from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.views.graph import Graph, is_generated, sizes
from hartm_spark.views.stability import is_unstable

_MORE_WORDS = 6
_OTHER_TOKENS = 2


def tree(model: Hierarchy, branch: str | None = None, depth: int | None = None) -> Tree:
    """A topic with several parents is shown in full under its likeliest one, and by name under the others."""
    graph = Graph.of(model, branch, depth)
    if branch is not None:
        return _branch(graph, graph.roots[0])
    root = Tree(Text(sizes(model), "bold"), guide_style="dim")
    root.children = [_branch(graph, topic) for topic in graph.roots]
    return root


def printable(text: str) -> str:
    """Users' text must not reach the terminal as control codes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def heading(topic: Topic) -> Text:
    mark = " (generated)" if is_generated(topic) else ""
    return Text.assemble((topic.id, "cyan"), " ", (printable(topic.name), "bold"), (mark, "dim"))


def _branch(graph: Graph, topic: Topic) -> Tree:
    node = Tree(_line(graph, topic), guide_style="dim")
    for edge in graph.children[topic.id]:
        child = graph.topics[edge.child]
        if graph.is_main(edge):
            node.children.append(_branch(graph, child))
        else:
            node.add(
                Text(f"{child.id} {printable(child.name)} (also under {graph.parents[child.id][0].parent})", "dim")
            )
    return node


def _line(graph: Graph, topic: Topic) -> Text:
    line, words = heading(topic).append(f" ({topic.share:.1%})", "dim"), graph.more_words(topic, _MORE_WORDS)
    line.append(f" (also under {graph.homes[topic.id]})" if topic.id in graph.homes else "", "dim")
    line.append(f" (unstable: {topic.stability:.2f})" if is_unstable(topic) else "", "yellow")
    line.append(f"  {printable(', '.join(words))}" if words else "")
    for name in graph.modalities[1:]:
        line.append(printable(f"  [{name}: {', '.join(topic.top[name][:_OTHER_TOKENS])}]"), "green")
    return line
