"""Whatever a user does, the result is a sound tree or a refusal."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hartm_spark
from tests.editing.helpers import assert_sound, topics
from tests.planted import plant

ROWS = list(plant((2, 2, 3), documents=180, length=40, own_words=8, shared=True).rows())


@pytest.fixture(scope="module")
def deep():
    return hartm_spark.fit(ROWS, [3, 6, 14], background_topics=1)


def random_edit(data, model):
    edit = {}
    for kind in data.draw(st.sets(st.sampled_from(["merge", "split", "hide", "move"]), min_size=1, max_size=2)):
        depth = data.draw(st.integers(kind == "move", 2))
        topic = st.sampled_from(model.levels[depth].topic_ids)
        above = st.sampled_from(model.levels[depth - 1].topic_ids)
        choices = {
            "merge": st.lists(st.lists(topic, min_size=2, max_size=3), min_size=1, max_size=2),
            "split": st.dictionaries(topic, st.integers(2, 3), min_size=1, max_size=1),
            "hide": st.lists(topic, min_size=1, max_size=2),
            "move": st.dictionaries(topic, above, min_size=1, max_size=2),
        }
        edit[kind] = data.draw(choices[kind])
    return edit


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.data())
def test_random_edits_leave_a_sound_tree_and_never_reuse_an_id(deep, data):
    model = deep
    gone = set()
    for _ in range(5):
        edit = random_edit(data, model)
        try:
            new = model.edit(ROWS[:120] if "split" in edit else None, **edit)
        except hartm_spark.InputError:
            continue
        assert_sound(new, [row["id"] for row in ROWS])
        gone |= set(topics(model).index) - set(topics(new).index)
        assert not gone & set(topics(new).index)
        model = new
    updated = model.update(ROWS[::2])
    assert_sound(updated, [row["id"] for row in ROWS])
    assert not gone & set(topics(updated).index)
