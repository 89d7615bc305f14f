"""What many documents share is kept if it is their subject, and left out if it is not."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import hartm_spark
from hartm_spark.em.init import start
from tests.planted import plant, spelled

COMPLAINTS = [
    "The boiler stopped heating the water again after the engineer had serviced it",
    "My window has been leaking onto the carpet ever since the storm last autumn",
    "The neighbours play loud music through the night and nobody can get any sleep",
    "I was sent a rent demand although the standing order went through as usual",
]
LOG_LINES = [
    "connection refused by upstream server while reading the response header",
    "disk quota exceeded when writing the nightly backup archive to volume",
    "certificate expired so the handshake with this client was aborted",
    "worker killed because memory limit",
]
MARKS = {"boiler", "carpet", "music", "rent"}
LOG_MARKS = {"upstream", "quota", "handshake", "killed"}
FOOTERS = [
    "This message is confidential and meant solely for its addressee, so kindly destroy it if misdelivered",
    "Larkspur Limited is registered in Wales and accepts no liability whatever for viruses or attachments",
    "Consider the rainforest before printing, and follow our newsletter to hear about seasonal offers",
]
FOOTER_MARKS = {"confidential", "larkspur", "rainforest"}
GREETINGS = ["Hi there, my name is", "Good morning, this is", "To whom it may concern, I am"]
CLOSINGS = ["Thanks in advance for your help", "I look forward to your reply", "With best wishes from"]


def names(random, count, among=3000):
    return " ".join(spelled(5000 + number) for number in random.integers(among, size=count))


def form(kinds, sentences=COMPLAINTS, slots=lambda random: names(random, 4), varied=False):
    random = np.random.default_rng(0)
    greetings, closings = (GREETINGS, CLOSINGS) if varied else (["Hello, this is"], ["Regards"])
    return [
        f"{random.choice(greetings)} {slots(random)}. {sentences[kind]}. {random.choice(closings)} {names(random, 1)}"
        for kind in kinds
    ]


def log(kinds):
    random = np.random.default_rng(0)
    return [f"{d} host{random.integers(8)} {names(random, 3, 30)} {LOG_LINES[kind]}" for d, kind in enumerate(kinds)]


def prose(kinds, length=20):
    random = np.random.default_rng(1)
    return [" ".join(spelled(20 * kind + word) for word in random.integers(20, size=length)) for kind in kinds]


def footed(texts, footers, share=1.0):
    random = np.random.default_rng(2)
    return [f"{text}. {random.choice(footers)}" if random.random() < share else text for text in texts]


def words(texts):
    return set(hartm_spark.fit(texts, 1, passes=1).tokens())


def sorted_share(kinds, labels):
    table = pd.crosstab(np.array(kinds), labels["topic_1"].to_numpy()).to_numpy()
    return table[linear_sum_assignment(-table)].sum() / len(kinds)


EVEN = [0, 1, 2, 3] * 150
UNEVEN = [0] * 360 + [1, 2, 3] * 80
ANSWERS = ["Too expensive"] * 120 + ["Slow delivery"] * 80 + ["Rude staff"] * 40
ANSWER_KINDS = [0, 1, 2] * 200 + [3] * 120 + [4] * 80 + [5] * 40


def shuffled_words(kinds):
    random = np.random.default_rng(0)
    own = [["parcel", "courier", "depot"], ["voucher", "coupon", "discount"]]
    return [f"{' '.join(random.permutation(own[kind]))} {names(random, 1)}" for kind in kinds]


COLLECTIONS = {
    "form": (form(EVEN), EVEN),
    "form, mostly of one kind": (form(UNEVEN), UNEVEN),
    "form with a footer": (footed(form(EVEN), FOOTERS[:1], 0.5), EVEN),
    "log": (log(EVEN), EVEN),
    "short answers": (prose([0, 1, 2] * 200) + ANSWERS, ANSWER_KINDS),
    "answers with names": (
        prose([0, 1, 2] * 200) + [f"{one} {spelled(d + 99)}" for d, one in enumerate(ANSWERS)],
        ANSWER_KINDS,
    ),
    "one subject in most": (shuffled_words([0, 0, 1] * 200), [0, 0, 1] * 200),
    "one answer in most": (["Too expensive"] * 400 + prose([1, 2] * 100), [0] * 400 + [1, 2] * 100),
}


@pytest.mark.parametrize("name", COLLECTIONS)
def test_defaults_sort_a_collection_into_its_kinds(name, caplog):
    texts, kinds = COLLECTIONS[name]
    labels = hartm_spark.fit(texts, len(set(kinds))).label()
    assert (labels["status"] == "ok").mean() > 0.99
    assert sorted_share(kinds, labels) >= 0.95
    assert "stop_words" not in caplog.text


def test_a_dominant_subject_gets_its_share():
    random = np.random.default_rng(0)
    texts = [f"{text.rpartition(' ')[0]} {names(random, 1, 600)}" for text in shuffled_words([0, 0, 1] * 200)]
    assert hartm_spark.fit(texts, 2).table("topics")["share"].tolist() == pytest.approx([2 / 3, 1 / 3], abs=0.06)


def test_no_draw_by_content_loses_a_common_answer(monkeypatch):
    monkeypatch.setattr(start, "_SAMPLE_DOCUMENTS", 300)
    texts, kinds = COLLECTIONS["short answers"]
    for seed in range(3):
        assert sorted_share(kinds, hartm_spark.fit(texts, 6, holdout=0.5, seed=seed).label()) >= 0.95


def test_the_engines_count_common_answers_alike(spark):
    texts, _ = COLLECTIONS["short answers"]
    frame = spark.createDataFrame([(text,) for text in texts], ["text"])
    memory, on_spark = (hartm_spark.fit(documents, 6, passes=1) for documents in (texts, frame))
    assert np.array_equal(memory.levels[0].phi(), on_spark.levels[0].phi())


def customers(random):
    first = 5000 + 3 * random.integers(40)
    return " ".join(spelled(first + part) for part in range(3))


def with_their_own_words(texts, kinds):
    """Each text goes on in free words, among which are some of its fixed sentence's."""
    random = np.random.default_rng(3)
    echoes = [" ".join(random.choice(COMPLAINTS[kind].split(), 3)) for kind in kinds]
    return [f"{text}. {more} {echo}" for text, more, echo in zip(texts, prose(kinds), echoes, strict=True)]


@pytest.mark.parametrize(
    "texts",
    [
        pytest.param(form(EVEN, varied=True), id="several greetings"),
        pytest.param(form(EVEN, slots=customers), id="the same customers"),
        pytest.param(form(EVEN, slots=lambda random: names(random, 25, 200)), id="long slots"),
        pytest.param(form([0, 1, 2, 3] * 12, varied=True) + prose(EVEN), id="a few among free texts"),
        pytest.param(footed(form(EVEN), FOOTERS), id="several footers"),
        pytest.param([f"{COMPLAINTS[d // 4 % 4]}. {text}" for d, text in enumerate(prose(EVEN))], id="any comment"),
        pytest.param(
            [f"{text * (d % 3 > 0)} {COMPLAINTS[d // 4 % 4]}" for d, text in enumerate(prose(EVEN))], id="some bare"
        ),
        pytest.param(with_their_own_words(form(EVEN), EVEN), id="free text that takes it up"),
        pytest.param([". ".join(COMPLAINTS[k] for k in range(4) if d >> k & 1) + f" {spelled(d)} {spelled(d + 999)} "
                      f"{spelled(d + 1999)} {spelled(d + 2999)} {spelled(d + 3999)}" for d in range(600)], id="ticks"),
    ],
)  # fmt: skip
def test_a_fixed_sentence_that_is_the_subject_stays(texts):
    assert words(texts) >= MARKS


@pytest.mark.parametrize(
    "texts",
    [
        pytest.param(footed(prose(EVEN), FOOTERS[:1]), id="under all"),
        pytest.param(footed(prose(EVEN, 5), FOOTERS[:1], 0.3), id="under some short ones"),
        pytest.param(footed(prose(EVEN), FOOTERS), id="one of three"),
        pytest.param(footed(prose([0] * 600), FOOTERS[:1], 0.6), id="one subject"),
        pytest.param(footed(form(EVEN), FOOTERS[:1]), id="under a form"),
        pytest.param(
            footed([f"{COMPLAINTS[kind]} {spelled(d)}" for d, kind in enumerate(EVEN)], FOOTERS[:1], 0.5),
            id="bare form",
        ),
        pytest.param(footed(log(EVEN), FOOTERS[:1], 0.8), id="under a log"),
        pytest.param(footed(prose([0] * 30), FOOTERS[:1]) + prose(EVEN), id="one writer's signature"),
        pytest.param(footed(prose([0, 1, 2] * 20), FOOTERS[:1], 0.5), id="few documents"),
    ],
)
def test_a_footer_goes(texts):
    found = words(texts)
    assert not found & FOOTER_MARKS
    assert found >= MARKS or found >= LOG_MARKS or spelled(0) in found


@pytest.mark.parametrize("footer", [FOOTERS[0], "Sent from my iPhone"])
def test_a_footer_does_not_take_the_word_before_it(footer):
    texts = [f"{text} {'cricket' * (kind == 0)}" for text, kind in zip(prose(UNEVEN), UNEVEN, strict=True)]
    plain, with_footer = (
        hartm_spark.fit(one, 1, passes=1).table("vocabulary") for one in (texts, footed(texts, [footer]))
    )
    assert with_footer.equals(plain)


def test_a_word_in_most_documents_goes_only_if_it_says_nothing():
    texts = [f"{row['text']} {'newsletter' * (d % 4 > 0)}" for d, row in enumerate(plant(documents=600).rows())]
    assert "newsletter" not in words(texts)
    assert "cricket" in words(
        [f"{text} {'cricket' * (kind == 0)}" for text, kind in zip(prose(UNEVEN), UNEVEN, strict=True)]
    )
    assert "parcel" in words(shuffled_words([0] * 600))
    assert "parcel" not in hartm_spark.fit(shuffled_words([0, 0, 1] * 200), 1, max_df=0.5).tokens()


def test_an_update_of_one_kind_keeps_its_subject():
    """In it a known sentence, or a new subject, stands in every document."""
    known = with_their_own_words(form([0, 1, 2] * 100), [0, 1, 2] * 100)
    model = hartm_spark.fit(known, 3)
    model = model.update(with_their_own_words(form([0] * 60, varied=True), [0] * 60))
    assert model.label([COMPLAINTS[0]])["status"].tolist() == ["ok"]
    assert "rent" in model.update(form([3] * 500, varied=True)).tokens()
