"""The hierarchy as a folding tree in a notebook. It needs no scripts or style sheets, which notebooks strip."""

from html import escape

from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.views import stability
from hartm_spark.views.graph import Graph, is_generated, sizes

_OPEN_UP_TO = 60  # topics; a larger model starts folded
_MORE_WORDS = 6


def html_tree(model: Hierarchy) -> str:
    graph = Graph.of(model)
    branches = "".join(_branch(graph, topic) for topic in graph.roots)
    if summary := stability.summary(model.subjects):
        branches += f"<div>{_faint(summary)}</div>"
    # The classes keep MathJax from typesetting what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="line-height:1.6"><b>{sizes(model)}</b>{branches}</div>'


def _branch(graph: Graph, topic: Topic) -> str:
    words = escape(", ".join(graph.more_words(topic, _MORE_WORDS)))
    mark = f" <i>(unstable: {topic.stability:.2f})</i>" if stability.is_unstable(topic) else ""
    line = f"<code>{escape(topic.id)}</code> <b>{_name(graph, topic)}</b> {topic.share:.1%}{mark} {_faint(words)}"
    below = []
    for edge in graph.children[topic.id]:
        child = graph.topics[edge.child]
        home = graph.parents[edge.child][0].parent
        also = f"<code>{escape(child.id)}</code> {_name(graph, child)} (also under {escape(home)})"
        below.append(_branch(graph, child) if graph.is_main(edge) else f"<div>{_faint(also)}</div>")
    if not below:
        return f"<div>{line}</div>"
    state = " open" * (len(graph.topics) <= _OPEN_UP_TO)
    return f'<details{state}><summary>{line}</summary><div style="margin-left:2em">{"".join(below)}</div></details>'


def _name(graph: Graph, topic: Topic) -> str:
    words = ", ".join(topic.top[graph.modalities[0]][:3])
    return escape(f"{topic.name} (generated; {words})" if is_generated(topic) else topic.name)


def _faint(html: str) -> str:
    return f'<span style="opacity:.65">{html}</span>'
