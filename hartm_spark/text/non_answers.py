"""What people write in a box when they have nothing to say. It goes with tokeniser 3, so its answers are fixed."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.text.tokens import Field

_LONGEST = 10  # tokens
_FIRST_WORDS = (
    "n.a. blank see same ditto "
    "n na nil nope nah no none nothing null nan idk dunno unsure unknown not does doesn doesnt don dont do "
    "cant cannot can prefer rather i k k.a. keine kein nichts nein weiß rien aucun aucune ras non sans pas je nada "
    "ninguno ninguna sin sem não nessuno niente geen niets nvt нет ничего не без затрудняюсь"
)
_THINGS = (
    "(?:(?:further|other|additional|more|real|specific|particular) )?"
    "(?:comments?|remarks?|opinion|idea|clue|suggestions?|thoughts|preference)"
)
_ENGLISH = (
    "n a|n[.]a[.]|blank|see above|same as above|ditto|not at (?:this|the) (?:time|moment)|no response"
    "|na|nil|nope|nah|no|none|nothing|null|nan|idk|dunno|unsure|unknown|not (?:applicable|sure|really)"
    f"|does(?:n t|nt| not) apply|no {_THINGS}|(?:don t|dont|do not) (?:know|have any(?: {_THINGS})?)"
    "|(?:can t|cant|cannot|can not) (?:say|think of any(?:thing)?)|(?:prefer|rather) not(?: to)? (?:say|answer)"
    "|nothing (?:else |more |further )?(?:to (?:add|say|report)|comes to mind)"
)
_AFTER = (
    "really|else|more|further|yet|now|right now|for now|so far|at all|at (?:this|the) (?:time|moment|point|stage)"
    "|in particular|(?:that )?i can think of|thanks|thank you|sorry"
)
_OTHERS = (
    "k a|k[.]a[.]|keine(?: angaben?| ahnung)?|kein kommentar|nichts|nein|weiß nicht"
    "|rien(?: à (?:dire|ajouter|signaler))?|aucune?|ras|non|(?:sans|pas de) commentaires?|je ne sais pas"
    "|nada|ningun[oa]|sin comentarios?|no s[eé]|no aplica|sem comentários?|não(?: sei)?|nessuno|niente|non so"
    "|geen|niets|nvt|нет|ничего|не знаю|без комментариев|затрудняюсь ответить"
)
_ONE = f"(?:i (?:have |am |m |really )?)?(?:{_ENGLISH})(?: (?:{_AFTER}))*|{_OTHERS}"
_NON_ANSWER = re.compile(f"(?:{_ONE})(?: (?:{_ONE}))?")  # "No, nothing" is two.
_OPENERS = pa.array(_FIRST_WORDS.split(), pa.large_string())  # Few texts start with one, so few meet the pattern.


def are_non_answers(text: Field) -> np.ndarray:
    """(documents,): which say no more than "n/a", "none" or "no comment"."""
    if _NON_ANSWER not in text.found:
        text.found[_NON_ANSWER] = _searched(text)
    return text.found[_NON_ANSWER]


def _searched(text: Field) -> np.ndarray:
    lengths = np.diff(text.offsets)
    found = (lengths > 0) & (lengths <= _LONGEST)
    if found.any():
        firsts = text.tokens.take(text.ids[text.offsets[:-1][found]])
        found[found] = pc.is_in(firsts, _OPENERS).to_numpy(zero_copy_only=False)
    if found.any():
        found[found] = [bool(_NON_ANSWER.fullmatch(line)) for line in text.documents(found).lines()]
    return found
