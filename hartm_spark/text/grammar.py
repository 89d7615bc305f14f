"""What a word's spelling says of its grammar. This is for names and searches, where a wrong guess costs little."""

import re
from functools import lru_cache

_CYRILLIC = re.compile("[а-я]")
_ENGLISH_PLURALS = (("ies", "y"), ("ices", "ix"), ("sses", "ss"), ("men", "man"), ("children", "child"), ("ae", "a"))
_TAKES_S = ".{2,}[^sui]"  # "loss", "virus" and "basis" are no plurals
ENGLISH_WORD = "[a-z]{3,}"
_TAKES_ES = ".*(?:ss|x|zz|tz|[cs]h|[^aeiou]us)|.{3,}o|gas|lens|bias|alias|atlas|canvas"
_STARTS_AND_ENDINGS = (  # the start of a word, and its endings in the singular and the plural
    (f"{_TAKES_S}|[cg]pu|gui|api|menu|guru|taxi|wiki|emoji|israeli|iraqi|nazi", "", "s"),
    (_TAKES_ES, "", "es"),
    (".+[^aeiou]", "y", "ies"),
    ("matr|append|hel", "ix", "ices"),
    ("ind|vert|vort", "ex", "ices"),
    (".*analy|.*the|cri|diagno", "sis", "ses"),
    ("wo|.{4,}|gun|air|sea|", "man", "men"),
    (".*child", "", "ren"),
    (".{3,}a", "", "e"),
)
NUMBER_RULES = tuple(
    (f"({start}){old}", new) for start, *endings in _STARTS_AND_ENDINGS for old, new in (endings, endings[::-1])
)
"""A word that fits a pattern has its other number in the pattern's group plus the ending. Pages apply them too."""
_COUNTABLE_ICS = "top|crit|metr|clin|republ|lyr|fabr|rel|com|ep|cathol|heurist|characterist|.*biot|.*[ni]dem|skept"
FALSE_PLURALS = (
    f"(?!(?:{_COUNTABLE_ICS})ics$).*ics|news|goods|arms|means|aids|customs|odds|series|species|premises|whereas|"
    "mars|wales|athens|texas|kansas|hers|its|does|lens|bias|alias|atlas|canvas|chaos|cosmos|ethos|ios|https|"
    "besides|sometimes|overseas|sundae"
)
"""Words that look like the plural of a word with another meaning: "news", "politics"."""
_RUSSIAN_ENDING = re.compile(
    "(?:[иь]?ями|ами|[ое]го|[ое]му|[ыи]ми|[иь]?я[хм]|а[хмя]|[оеыи][йемх]|[ое]в|[ую]ю|яя|[иь]?[яюи]|[аоеуыьй])$"
)
_NOT_A_NOUN = re.compile(
    r"^[a-z]{3,}(?:[^e]ed|[^mpa]ly|ous|ical|ional|ental|etic|istic|ian|ar|less|[ai]ble)$"
    r"|^[а-я]{2,}(?:ы[йехм]|ыми|[кнщшч]ий|(?:[кн]|[ео]в)ой|ск[аои][яехм]|[нк]ая|ого|[аяиеыу]ть|[ая]ет|ют|ся|ски)$"
)
_RUSSIAN_OBLIQUE = re.compile("[а-я]{2}(?:[ое]в|[ое]й|[аяоеыи]ми?|[аяыи]х|[ое]го|[ую]|ии)$")
_SYMBOLS = re.compile(
    "alpha|beta|gamma|delta|epsilon|eta|theta|kappa|lambda|sigma|tau|rho|phi|chi|psi|omega|[a-z]{1,2}|\\d+[a-z]{2}"
)


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """The same string for the singular and the plural, and for the cases of a Russian word."""
    if _CYRILLIC.match(word):
        shorter = _RUSSIAN_ENDING.sub("", word)
        return shorter if len(shorter) >= 3 else word
    if len(word) <= 3 or not word.isalpha():
        return word
    for plural, singular in _ENGLISH_PLURALS:
        if word.endswith(plural):
            return word.removesuffix(plural) + singular
    if re.fullmatch(f"{_TAKES_S}s", word):
        word = word[:-1]
    return word.removesuffix("e") if len(word) > 3 else word


def root(word: str) -> str:
    """Rougher than `stem`: "charge", "charges", "charged" and "charging" are one."""
    return re.sub("(?:ing|ed)$", "", stem(word)).removesuffix("e") if len(word) > 4 else stem(word)


def other_numbers(word: str) -> list[str]:
    """What the plural of an English word in lower case may be, or its singular. Some guesses are no words."""
    if not re.fullmatch(ENGLISH_WORD, word):
        return []
    guesses = (found[1] + ending for pattern, ending in NUMBER_RULES if (found := re.fullmatch(pattern, word)))
    words = (guess for guess in dict.fromkeys(guesses) if re.fullmatch(ENGLISH_WORD, guess))
    return [other for other in words if not is_false_plural(word, other)]


def is_false_plural(one: str, other: str) -> bool:
    """Whether two forms only look like one word, as "new" and "news" do. "lens" and "lenses" are one."""
    pairs = ((one, other), (other, one))
    return any(re.fullmatch(FALSE_PLURALS, word) and not form.startswith(word) for word, form in pairs)


def stems_of(text: str) -> set[str]:
    """The stems of a name's or a token's words, whatever their capitals and hyphens."""
    return set(map(stem, re.split(r"(?:,|'s)? |[-/]", text.lower())))


def form_preference(token: str) -> float:
    """How well an inflected form reads by itself: "black holes" is better than "black hole", "игра" than "играми"."""
    if _RUSSIAN_OBLIQUE.search(token.partition(" ")[0]):
        return 0.1
    return 2.0 if token.endswith("s") else 1.0


def in_nominative(words: list[str], lemmas: list[str]) -> list[str]:
    """A Russian phrase with its first noun, and the adjectives before that, in the nominative. Others are unchanged."""
    head = next((at for at, lemma in enumerate(lemmas) if not lemma.endswith(("ый", "ий", "ой"))), None)
    if head is None or not all(map(_CYRILLIC.match, lemmas[: head + 1])) or looks_like_modifier(lemmas[head]):
        return words
    noun = lemmas[head]
    if words[head] == noun:
        return words
    if head and noun.endswith(("ь", "ые")):  # These endings do not tell the gender, but an adjective's may.
        masculine = words[0].endswith(("го", "му", "ым", "ом"))
        return [*lemmas[: head + 1], *words[head + 1 :]] if masculine else words
    adjectives = []
    for lemma in lemmas[:head]:
        soft = lemma.endswith("ний")
        if noun.endswith(("а", "я")) and not noun.endswith("мя"):
            adjectives.append(lemma[:-2] + ("яя" if soft else "ая"))
        elif noun.endswith(("о", "е", "мя")):
            adjectives.append(lemma[:-2] + ("ее" if soft or lemma.endswith(("чий", "щий", "ший", "жий")) else "ое"))
        else:
            adjectives.append(lemma)
    return [*adjectives, noun, *words[head + 1 :]]


def related(one: str, other: str) -> bool:
    """Whether two stems look like words of one family, as "entangled" and "entanglement" do."""
    shorter, longer = sorted((one, other), key=len)
    if len(shorter) < 4 or not longer.isalpha():
        return one == other
    if one[:-1] == other[:-1] and {one[-1], other[-1]} == {"i", "y"}:  # "movies" is stemmed as if from "movy".
        return True
    return longer.startswith(shorter[: max(len(shorter) - 3, 5)]) and (len(shorter) > 4 or len(longer) <= 7)


def looks_like_modifier(word: str) -> bool:
    """Whether it has the ending of an English or Russian adjective, adverb or verb."""
    return bool(_NOT_A_NOUN.match(word))


def looks_like_symbol(written: str) -> bool:
    """Whether it is likely to come from a formula."""
    return bool(_SYMBOLS.fullmatch(written))
