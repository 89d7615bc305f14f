"""Topics' names, from collections whose subjects are known."""

import json
import re

import numpy as np
import pytest

import hartm_spark
from hartm_spark.analysis.terms import Term, choose_names
from hartm_spark.text import grammar

PROSE = [
    "in this paper we study",
    "we propose a new approach",
    "our results show",
    "it is often said",
    "as is well known",
]
SUBJECTS = [
    ["the quantum Zeno effect"] * 3 + ["a decay", "the measurement", "quantum noise"],
    ["many-body systems"] * 3 + ["an interaction", "the lattice", "quantum spins"],
    ["a high school"] * 3 + ["the girls", "a girl", "the teachers", "a teacher"],
    ["Hong Kong"] * 3 + ["the harbour", "a ferry", "the ferries"],
    ["QCD"] * 3 + ["the quarks", "a quark", "the gluons", "quantum numbers"],
]


def written(subjects, documents=60, prose=PROSE):
    """Each document mixes one subject's terms with stock phrases and rare words."""
    random = np.random.default_rng(0)
    for subject in subjects:
        for _ in range(documents):
            pieces = [*random.choice(subject, 8), *random.choice(prose, 3)]
            yield ". ".join(f"{piece}, zq{'abcdefghij'[random.integers(10)]}{random.integers(9)}x" for piece in pieces)


def terms(name):
    return name.split(", ")


@pytest.fixture(scope="module")
def names():
    return hartm_spark.fit(list(written(SUBJECTS)), 5, max_df=0.5).levels[0].names


def test_phrases_are_whole_and_in_their_usual_capitals(names):
    firsts = {terms(name)[0] for name in names}
    assert firsts == {"quantum Zeno effect", "many-body systems", "high school", "Hong Kong", "QCD"}


def test_a_word_comes_in_one_form(names):
    [school] = [terms(name) for name in names if "school" in name]
    assert sorted(school) == ["girls", "high school", "teachers"]


def test_filler_stays_out_even_where_one_topic_has_it_all():
    subjects = [["an algebra", "the functions", "a ring", *["the paper"] * 3], SUBJECTS[3]]
    names = hartm_spark.fit(list(written(subjects, prose=["so"])), 2).levels[0].names
    assert {"algebra", "functions"} <= set(terms(", ".join(names)))
    assert "paper" not in " ".join(names)


def test_a_child_differs_from_its_parent_and_its_siblings():
    sky = ["the stars", "a star", "a galaxy", "the galaxies", "the gas"]
    subjects = [[*sky, "a cluster", "the halo"], [*sky, "a planet", "the orbit"], SUBJECTS[2], SUBJECTS[3]]
    top, below = hartm_spark.fit(list(written(subjects)), [3, 4], max_df=1.0).levels
    [parent] = [column for column, name in enumerate(top.names) if "star" in name]
    children = [name for name, home in zip(below.names, below.parents.argmax(1), strict=True) if home == parent]
    assert sorted(sorted(terms(name)[:2]) for name in children) == [["cluster", "halo"], ["orbit", "planet"]]


def test_a_person_whose_messages_are_quoted_is_not_a_subject(tmp_path):
    subjects = [[*["Alpha Poster writes:"] * 4, "a ferry", "the harbour", "a pier"], SUBJECTS[4]]
    hartm_spark.fit(list(written(subjects)), 2, drop_boilerplate=False).save(tmp_path / "model")
    assert json.loads((tmp_path / "model/parameters/pipeline.json").read_text())["correspondents"] == [
        "alpha",
        "poster",
    ]
    assert "Poster" not in " ".join(hartm_spark.load(tmp_path / "model").levels[0].names)


def test_a_person_who_is_written_about_is_a_subject():
    subjects = [[*["Tolstoy wrote it"] * 4, "a novel", "the war", "a chapter"], SUBJECTS[4]]
    assert "Tolstoy" in " ".join(hartm_spark.fit(list(written(subjects)), 2).levels[0].names)


def named(*ranked):
    """The name of a lone topic with these terms, whose scores fall slowly."""
    found = [
        Term(text, tuple(re.split("[ -]", text.lower())), 0.1, 1 - 0.05 * at, 1, is_proper=not text.islower())
        for at, text in enumerate(ranked)
    ]
    return choose_names({0: found}, {0: set()}, {}, np.zeros((1, 1)))[0]


def test_two_proper_names_are_followed_by_a_common_word():
    assert named("Boston", "Detroit", "Toronto", "hockey") == "Boston, Detroit, hockey"


def test_a_word_is_not_repeated_without_its_hyphen():
    assert named("e-mail", "email", "address", "spam") == "e-mail, address, spam"


def test_russian_phrases_are_shown_in_the_nominative():
    subjects = [["у черной дыры", "к черной дыре", "без звезд"], ["из базы данных", "в базе данных", "о запросах"]]
    model = hartm_spark.fit(list(written(subjects, prose=["и"])), 2, language="ru", lemmatize=True)
    assert {terms(name)[0] for name in model.levels[0].names} == {"черная дыра", "база данных"}


def test_the_report_is_written_when_a_lemma_is_over_max_df(tmp_path):
    subjects = [["the ferries", "a harbour"], ["the quarks", "a gluon"], ["the girls", "a teacher"]]
    model = hartm_spark.fit(list(written(subjects, prose=["packages"])), 3, lemmatize=True, max_df=0.5)
    assert "package" not in model.tokens()
    model.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size


def test_ready_made_tokens_are_shown_as_given():
    [name] = hartm_spark.fit([["AB", "ABs", "paper"]] * 3, 1).levels[0].names
    assert sorted(terms(name)) == ["AB", "ABs", "paper"]


def test_a_name_does_not_have_both_numbers_of_a_word_in_ie():
    texts = ["a movie, and the zombies, and a plot", "the movies, and a zombie, and a plot"] * 5
    [name] = hartm_spark.fit(texts, 1, max_df=1.0, drop_boilerplate=False, phrases=False).levels[0].names
    assert sorted(term.removesuffix("s") for term in terms(name)) == ["movie", "plot", "zombie"]


@pytest.mark.parametrize("forms", ["galaxy galaxies", "class classes", "box boxes", "state states", "игра игры играми"])
def test_forms_of_a_word_share_a_stem(forms):
    assert len(set(map(grammar.stem, forms.split()))) == 1
