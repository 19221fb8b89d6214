"""What a normalised reply commits to: whether it abstains, what it denies, and whether it says yes or no."""

import re

from memlab.eval.scoring.terms import find_terms

_TOLD = (
    "mention|specif|state|say|said|told|tell|provid|given|includ|contain|indicat|discuss|record|shar|"
    "come up|brought up|talk"
)
_ABSTAINS = re.compile(
    r"\b(?:(?:i|we) (?:\w{1,12} )?do not|^do not) (?:\w{1,12}ly )?(?:know|remember|recall|have|see)\b"
    r"|\bnot (?:\w{1,12} )?(?:sure|certain|clear|known|available|answerable|enough (?:info|context|detail))"
    r"|\b(?:not|never|(?:nothing|none of)(?: \w{1,20}){0,3}) (?:(?:been|ever|is|was|\w{1,12}ly) ){0,2}"
    rf"(?:{_TOLD})"
    r"|\b(?:cannot|could not|unable to|not able to|not possible to|impossible to|no way to) (?:be )?"
    r"(?:answer|determin|tell|say|find|found|recall|remember|know|confirm|provid|infer)"
    r"|\b(?:no|insufficient|not have(?: any| enough| that)?) (?:\w{1,12} )?"
    r"(?:information|info|mention|record|idea|clue|memory|details?|data|evidence|indication|way of)\b"
    r"|\b(?:not|nothing)(?: \w{1,12}){0,3} in (?:the|our|my|your|this|these) (?:\w{1,12} )?"
    r"(?:context|conversation|chat|histor|memor|notes|text|record)"
    r"|\b(?:unanswerable|unknown|unclear|unsure|unspecified|dunno|idk|never came up)\b|^n/a\b|^no answer\b"
    r"|不太?(?:知道|清楚|确定|记得|了解)|记不[得清起]|想不起|不详|未知|[找查]不到|信息不足|无从"
    r"|(?:无法|没法|不能|没办法)[^,。]{0,12}?(?:回答|确定|判断|得知|知道|确认|找到|提供)"
    r"|[没未][^,。]{0,6}?(?:提[到及过起供]|说[过明]|告诉|记录|信息|找到|记载|印象|聊[过到])"
)
_GUESSES = re.compile(
    r"\b(?:i (?:think|believe|guess|would say)|my (?:best )?guess|probably|likely|maybe|perhaps|possibly|"
    r"(?:might|may|could|must) be|but|however|though)\b|可能|也许|大概|应该|我猜|估计|好像|但|不过"
)
_EXPLAINS = re.compile(
    r"\b(?:only|mention\w{0,3}|if you|you (?:said|told|did|can|could)|please|help|let me know|tell me)\b"
    r"|只|提到|提过|说过|如果|请|告诉我"
)
_PREAMBLE = re.compile(
    r"sorry|apolog|afraid|unfortunately|honest|hmm|based on|according to|^ ?(?:from|in|as an?|looking) "
    r"|抱歉|对不起|不好意思|遗憾|根据|^从"
)
_CLAUSE_END = re.compile(
    r"(?<=[;!?。\n])|(?<=,)(?! ?\d{4})|(?<=\.)(?= )|(?= - |\(|\b(?:but|and|because|so|though|although)\b)"
    r"|(?=但|不过|而是)"
)
_NEGATION = re.compile(
    r"\b(?:not(?! only| just)|never|no(?= \w)|neither|nor|cannot be|instead of|rather than)\b"
    r"|不(?![过错少久仅但同断])|没|并非"
)
_DENIES_SUBJECT = re.compile(r"(?:\b(?:is|are|was|were) |[都并])$")
_PAST = re.compile(
    r"\b(?:used to|previously|formerly|originally|before|at 1)\b|以前|之前|原来|原本|曾经|本来"
)
_PRESENT = re.compile(r"\b(?:now|currently|these days)\b|现在|目前|后来|如今")
_ASKING = re.compile(r"^ ?(?:wh\w{1,4}|how|is|are|was|were|do|does|did|has|have|can|would) |[吗呢哪谁]|什么")
_LEAD = r"^\W{0,3}(?:(?:most |very )?(?:likely|probably|presumably),? )?"
_END = r"(?= ?(?:[^\w ]|$|because|since))"
_YES = re.compile(rf"{_LEAD}(?:yes|yeah|yep|correct|true|likely|是的?|对的?|有的?|会的?|可以|能|没错){_END}")
_NO = re.compile(rf"{_LEAD}(?:no|nope|not|not really|false|unlikely|不[是会对能行]?|不可以|没有?|否){_END}")
_BOTH = re.compile(r"\byes\b.{0,12}\bno\b ?(?:\W|$)|\bor not?\b|\bmaybe\b|\bdepends\b|也可能|也许")


def claim(reply: str, question: str) -> str:
    """The part of `reply` that answers; empty if it abstains. Gold answers play no part in this."""
    clauses = _CLAUSE_END.split(reply)
    declined = next((i for i, clause in enumerate(clauses) if _ABSTAINS.search(clause.strip())), None)
    if declined is None:
        return reply if reply.strip(" .。…\n") else ""
    asked = find_terms(question)
    before = "".join(clause for clause in clauses[:declined] if not _PREAMBLE.search(clause))
    if find_terms(before).without(asked).all() and not _EXPLAINS.search(before):
        return before
    after = "".join(clause for clause in clauses[declined + 1 :] if not _ABSTAINS.search(clause.strip()))
    return after if _GUESSES.search(after) and not _EXPLAINS.search(after) else ""


def has_negation(text: str) -> bool:
    return bool(_NEGATION.search(text)) or "cannot" in text


def affirmed(reply: str, question: str) -> str:
    """`reply` without what it denies, or gives as no longer true, unless the question asks for just that."""
    outdated = _PRESENT.search(reply) and not _PAST.search(question)
    kept: list[str] = []
    for clause in _CLAUSE_END.split(reply):
        if outdated and _PAST.search(clause) and not _PRESENT.search(clause):
            continue
        if (negation := _NEGATION.search(clause)) and not has_negation(question):
            # "York is not ..." denies its subject; "York not Leeds" does not.
            head = clause[: negation.start()]
            clause = "" if _DENIES_SUBJECT.search(head) else head + " "
            if re.fullmatch(r"and (?!they|we|you)\w+ (?:are|were) ", head):  # The subject is a list.
                kept.clear()
        kept.append(clause)
    return "".join(kept)


def without_questions(reply: str) -> str:
    """`reply` without the questions that it asks. A doubtful "York?" is still an answer."""
    sentences = re.split(r"(?<=[!?。\n])|(?<=\. )", reply)
    return "".join(part for part in sentences if not (part.endswith("?") and _ASKING.search(part)))


def stated_polarity(text: str) -> bool | None:
    """True or False if `text` opens with a yes or a no."""
    return False if _NO.match(text) else True if _YES.match(text) else None


def polarity(reply: str, question: str) -> bool | None:
    """The reply's yes or no, which it may give by restating the question."""
    if _BOTH.search(reply):
        return None
    if (stated := stated_polarity(reply)) is not None:
        return stated
    if opening := re.match(r"(yes|no) (?:i|you|he|she|it|they|we)\b", reply):
        return opening[1] == "yes"
    if re.match(r"(?:i|you|he|she|it|they|we) (?:did|do|does|is|are|was|were|has|have|would)[,.!]", reply):
        return True
    first = _CLAUSE_END.split(reply)[0]
    asked = find_terms(question).words
    if first.endswith("?"):
        return None
    if has_negation(first):
        return False
    return True if 3 * len(asked & find_terms(first).words) >= 2 * len(asked) else None
