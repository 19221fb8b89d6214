"""What a normalised reply commits to: whether it abstains, what it denies, and whether it says yes or no."""

import re

from memlab.eval.scoring.terms import find_terms

# A reply abstains when it speaks of what the reader knows or of what its source holds. "She never told him"
# and "he could not find time" speak of the world, so they are answers.
_SOURCE = "(?:context|conversations?|chats?|history|memory|messages|notes|text|records?|information|answer)"
_READER = r"(?:\b(?:i|we) (?:[a-z]{1,12} ){0,2}?|^(?:sorry )?)"
_ADVERBS = r"(?:(?:been|ever|yet|[a-z]{1,12}ly) ){0,2}"
_DECLINES = re.compile(
    rf"{_READER}(?:not {_ADVERBS}|do not {_ADVERBS}|cannot |could not |unable to |not able to )"
    r"(?:know|remember|recall|see|sure|certain|aware|have (?:access|that|this)|answer|determine|tell"
    r"|say|find|confirm|provide|infer|told)\b|\bi (?:have nothing|lack|unsure)\b|\bnot something (?:i|you)\b"
    rf"|(?:{_READER}|\bthere (?:\w+ )?|{_SOURCE} (?:\w+ ){{0,3}}?)(?:no|not|insufficient) (?:\w+ ){{0,3}}?"
    r"(?:information|info|mention|record|idea|clue|memory|details?|data|evidence|indication|context|way of)\b"
    rf"|{_SOURCE} (?:\w+ ){{0,3}}?(?:not|never) {_ADVERBS}"
    r"(?:sa[yi]|tell|stat|provid|giv|includ|contain|indicat|show|discuss|available|enough|specif|mention)"
    rf"|\b(?:not|nothing|none of)(?: \w+){{0,3}} (?:in|from) (?:the|our|my|your|this) (?:\w+ )?{_SOURCE}"
    r"|\b(?:cannot be|(?:not |im)possible to|no way to|hard to) (?:answer|determin|infer|tell|say|know)"
    r"|^(?:there (?:is )?)?nothing (?:about|on)\b|\b(?:that|this) detail\b.{0,12}\bnot\b"
    r"|(?:^|\b(?:is|are|remains?|it) )(?:unanswerable|unknown|unclear|unsure|unspecified|not (?:clear|known))"
    r"(?=\W*$| (?:wh\w+|how|if|from|based|as)\b)|\b(?:dunno|idk|never came up)\b|^n/a\b|^no answer\b"
    r"|(?:^|我|这个|抱歉)[也还并可真的确实在暂时目前]{0,4}"
    r"(?:不太?(?:知道|清楚|确定|记得|了解)|记不[得清起]|想不起|[找查]不到)"
    r"|(?:无法|没法|不能|没办法)[^,。]{0,12}?(?:回答|确定|判断|得知|知道|确认)|无从"
    r"|(?:不太?(?:清楚|确定)|不详|未知|信息不足)\W*$"
    r"|(?:[没未]|[找查]不到|无法)[^,。]{0,16}?(?:信息|记录|记载|印象)"
)
# That something was not said is an answer too, where the question asks whether it was.
_NOT_SAID = re.compile(
    rf"\b(?:not|never|(?:nothing|none of|not think|not believe)(?: \w+){{0,3}}) {_ADVERBS}(mention\w*"
    r"|specif\w*|stated|provided|given|discussed|sa(?:y|id)(?=\W*$| wh| how| if)"
    r"|indicated|recorded|come up|brought up|(?:tell|told) me|shared? with me)\b"
    rf"|\b(?:you|we|they|it) (?:\w+ )?(?:not|never) {_ADVERBS}(sa(?:y|id)|shared?|state|provide|talk\w*)\b"
    r"|[没未][^,。]{0,4}?(提[到及过起供]|说[过明起]|出现过|告诉过?我|聊[过到])"
)
_ASKS_WHETHER = re.compile(r"^(?:is|are|was|were|do|does|did|ha[sd]|have|can|will|would) |吗|有没有|是否")
_GUESSES = re.compile(
    r"\b(?:i (?:think|believe|guess|would say)|my (?:best )?guess|probably|likely|maybe|perhaps|possibly|"
    r"(?:might|may|could|must) be|but|however|though)\b|可能|也许|大概|应该|我猜|估计|好像|但|不过"
)
_EXPLAINS = re.compile(
    r"\b(?:only|mention\w{0,3}|based on|according to|if you|you (?:said|told|did|can|could)|please|help"
    r"|let me know|tell me)\b|只|提到|提过|说过|如果|请|告诉我"
)
_PREAMBLE = re.compile(
    r"^(?:(?:(?:i )?(?:sorry|apologi[sz]e|afraid)|unfortunately|honestly|hmm+|很?抱歉|对不起|不好意思|很?遗憾"
    rf"|(?:based on|according to|from|in|looking at|as an?) [\w ]{{0,30}}?(?:{_SOURCE}|said|ai)(?: \w+)?"
    r"|根据[^,。]{0,15})[,.:。] ?|(?:the |short )?answer(?: is:?|:) |答案(?:[是为]:?|:) ?)+"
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
    reply = _PREAMBLE.sub("", reply)
    clauses = _CLAUSE_END.split(reply)
    declined = next((i for i, clause in enumerate(clauses) if _declines(clause, question)), None)
    if declined is None:
        return reply if reply.strip(" .。…\n") else ""
    before = "".join(clauses[:declined])
    if find_terms(before).without(find_terms(question)).all() and not _EXPLAINS.search(before):
        return before
    after = "".join(clause for clause in clauses[declined + 1 :] if not _declines(clause, question))
    return after if _GUESSES.search(after) and not _EXPLAINS.search(after) else ""


def _declines(clause: str, question: str) -> bool:
    clause = re.sub(r"^(?:but|and|so|because|但是?|不过) ?", "", clause.strip())
    if _DECLINES.search(clause):
        return True
    if not (not_said := _NOT_SAID.search(clause)):
        return False
    verb = find_terms(not_said[not_said.lastindex or 0]).words
    return not (_ASKS_WHETHER.search(question) and verb and verb <= find_terms(question).words)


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
