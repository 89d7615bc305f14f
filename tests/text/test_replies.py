"""A reply's words are its own, and no other document loses any."""

import numpy as np
import pytest

from hartm_spark.text.tokenizer import Tokenizer

OWN = "Try a bigger breaker on that line."
OLD = "The sauna heater trips its fuse."
OUTLOOK = f"From: Ann Lee\nSent: Monday, July 1, 2024 9:00 AM\nTo: Club\nSubject: Sauna\n\n{OLD}"
FORWARD = "---------- Forwarded message ---------\nFrom: Ann <ann@example.org>\nDate: 1 July\nTo: Club\n\n"


def words(text, version=3):
    return Tokenizer(version).terms([text])[0]


@pytest.mark.parametrize(
    "attribution",
    [
        "",
        "On Mon, 1 Jul 2024, Ann wrote:",
        "On Mon, Jul 1, 2024 at 9:00 AM Ann Lee <\nann@example.org> wrote:",
        "On 1 July 2024 at 09:00, Ann Lee <ann@example.org>\nwrote:",
        "In article <1@example.org>,\nann@example.org (Ann Lee) writes:",
        "Ann Lee wrote:",
        "Am 01.07.2024 um 09:00 schrieb Ann Lee:",
        "Le lun. 1 juil. 2024 à 09:00, Ann Lee a écrit :",
        "El lun, 1 jul 2024 a las 9:00, Ann Lee (<ann@example.org>) escribió:",
        "01.07.2024 09:00, Анна Ли пишет:",
        "пн, 1 июл. 2024 г. в 09:00, Анна Ли <ann@example.org>:",
    ],
)
@pytest.mark.parametrize("mark", ["> ", ">", "|> ", "&gt; ", "&amp;gt; "])
def test_a_quote_and_its_attribution_go_above_or_below_the_answer(attribution, mark):
    quote = f"{attribution}\n{mark}{OLD}\n{mark}\n{mark}Ann"
    for text in f"{OWN}\n\n{quote}", f"{quote}\n\n{OWN}", f"{OWN}\n{quote}\n".replace("\n", "\r\n"):
        assert words(text) == words(OWN)


@pytest.mark.parametrize(
    "ending",
    [
        f"> {OLD}",
        f"Ann wrote:\n: {OLD}",
        f"On Mon, Jul 1, 2024 at 9:00 AM Ann wrote:\n\n{OLD}",
        f"-----Original Message-----\n{OUTLOOK}",
        f"________________\n{OUTLOOK}",
        f"Von: Ann\nGesendet: Montag\nAn: Club\nBetreff: Sauna\n\n{OLD}",
        FORWARD + OLD,
        "-- \nBob Ray, who mends all kinds of things for a living.\nRay & Sons",
        "--\nBob Ray\nRay & Sons",
        "Sent from my iPhone",
        "Best regards,\nBob Ray\nHead of Repairs\n+1 555 0100",
        "Thanks, Bob",
        f"Cheers,\nBob\n\nSent from my Galaxy\n\nAnn wrote:\n> {OLD}\n\n________\nClub mailing list\nclub@example.org",
        "-- \nYou received this message because you are subscribed to the group.\nTo unsubscribe, write to us.",
        "-----BEGIN PGP SIGNATURE-----\nVersion: GnuPG\n\niQEz\n-----END PGP SIGNATURE-----",
        f'<div class="gmail_quote">On Mon, 1 Jul, Ann wrote:<br><blockquote class="gmail_quote">{OLD}</blockquote>',
        f'<blockquote type="cite"><blockquote>Fuses</blockquote><p>{OLD}</p></blockquote>',
        f'<hr><div id="divRplyFwdMsg"><b>From:</b> Ann<br><b>Sent:</b> Monday<br><b>Subject:</b> Fuse</div>{OLD}',
        '<div class="gmail_signature">Bob Ray<br>Ray &amp; Sons</div>',
    ],
)
def test_what_stands_under_a_reply_goes(ending):
    assert words(f"{OWN}\n\n{ending}") == words(OWN)
    assert words(f"{OWN}\n\n{ending}", version=2) != words(OWN)


@pytest.mark.parametrize(
    "text",
    [
        "Doses\n> 5 mg were given to half of them.\n> 10 mg were given to the others.",
        "It was found that the level was\n> normal in most of the patients\nwho came back.",
        "Sort it first:\n\n>>> import heapq\n>>> heapq.nsmallest(2, rows)\n[1, 2]",
        "Then run\n\n> npm install --save left-pad\n\n> summary(fit)",
        "Setup\n\n> **Note**\n> The heater needs a line of its own.",
        "It rained.\n\n>From the start we knew that it would.",
        "&amp;gt; The starter smells odd.\n\nUse rye.",
        f"> {OLD}\n> {OWN}",
        f"Re: Sauna\n\n> {OLD}",
        f"Part one\n--\n{OWN}",
        "Part one\n-- \n" + f"{OWN}\n" * 14,
        f"On 3 May 1859, Darwin wrote:\n\n{OWN}",
        f"Memo to all staff.\n\nFrom: Ann\nTo: Bob\nDate: 1 July\nSubject: Sauna\n\n{OLD}",
        f"Message-ID: 7\nFrom: ann@example.org\nDate: 1 July\nSubject: Sauna\n\n{OLD}",
        f"It broke.\nThanks,\n{OWN}",
        "The money is gone.\nSent from my bank to the wrong account",
        "Sizes\n| small | large |\n# Heading of the next part",
        f"<p>She said</p><blockquote>{OLD}</blockquote>",
    ],
)
def test_a_documents_own_words_stay(text):
    assert words(text) == words(text.replace("&amp;gt;", ""), version=2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Ann wrote:\n> {OLD}\n-- \nBob", OLD),
        (f"{FORWARD}{OLD}\n\nBob wrote:\n> {OWN}", OLD),
        (f"FYI\n\n{FORWARD}{OLD}", f"FYI {OLD}"),
        (f"Sent from my iPhone\n\n{OUTLOOK}\n\n{OUTLOOK}", f"Subject: Sauna {OLD}"),
        (f"Thanks!\n\nAnn wrote:\n> {OLD}", "Thanks"),
        (f"Ann wrote:\n> {OLD}\nTry\n\n>>> trip(fuse)\n\n> Why?\nHeat", "Try trip fuse Heat"),
        (f"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{OWN}", OWN),
    ],
)
def test_the_first_message_that_says_something_is_the_document(text, expected):
    assert words(text) == words(expected)


def test_own_text_stays_readable():
    assert Tokenizer().own_text([f"Ann wrote:\n> {OLD}\n\nCafÃ©, @bob?"])[0].as_py().strip() == "Café, @bob?"


def test_any_lines_give_the_same_words_alone_as_among_others_and_no_new_ones():
    lines = [OWN, f"> {OLD}", ">", ">>> a", "", " ", "--", "-- ", "Ann wrote:", "On Mon, 1 Jul", "in <:", "Thanks,"]
    lines += [*OUTLOOK.split("\n"), *FORWARD.split("\n"), ": é", "____", "Sent from my iPad", "Анна пишет:", "&gt;"]
    lines += ["-----BEGIN PGP MESSAGE-----", "-----END PGP MESSAGE-----", "RT", "@", "u/", "[name", "F-", "16", "¬"]
    random = np.random.default_rng(0)
    texts = ["\n".join(random.choice(lines, length)) for length in random.integers(9, size=600)]
    together = Tokenizer().terms(texts)
    assert together == [words(text) for text in texts]
    old = Tokenizer(2).terms(texts)
    assert all(set(new.split()) <= set(before.split()) for new, before in zip(together, old, strict=True))
    assert sum(new != before for new, before in zip(together, old, strict=True)) > 100


@pytest.mark.parametrize(
    "text",
    [
        f"Hi Ann,\n\n{OWN}\n\n- Bob Ray",
        f"Dear Dr. Lee,\n{OWN}\nBest regards,\n\nBob Ray | Head of sales and repairs, north\nAcme Ltd\nTel: 555\n\n"
        "This e-mail is confidential and meant only for its addressee. If you are not, please delete it.",
    ],
)
def test_a_greeting_and_a_sign_off_name_nobody(text):
    assert words(text) == words(OWN)


@pytest.mark.parametrize(
    "text",
    [
        "Hi Ann,",
        f"Hi, my heater is broken,\n{OWN}",
        f"{OWN} Tools:\n- Pliers",
        f"{OWN}\n- Pliers\n- Tape",
        f"My transfer failed.\nFrom: Checking\nSent: 1 July\nTo: Savings\n{OWN}",
        f"{OWN}\n\n{OUTLOOK}\n" + "The inquiry went on.\n" * 2000,
    ],
    ids=range(6),
)
def test_what_only_looks_like_those_stays(text):
    assert words(text) == words(text, 2)
