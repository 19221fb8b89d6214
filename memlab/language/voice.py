"""Tells what a writer asserts in their own voice from what they quote, ask, imagine or say of others."""

from memlab.language.passages import sentences
from memlab.language.patterns import Lazy, fold

# Longer than any sentence that people type about themselves; it bounds the work on pasted text.
LONGEST_SENTENCE = 400

_MARKUP = Lazy('[`"“「>#/]')
_NOT_THEIR_WORDS = Lazy(
    r"```(?s:.*?)(?:```|\Z)|`[^`\n]{1,400}`|(?m:^(?:>|#|//).*)"
    r"|[\"“「](?=[^\"“”「」]{0,400}?(?:[,.;!?，。我]|\b(?:i|my|we)\b))[^\"“”「」]{1,400}[\"”」]"
)
# Everything after one of these is material to work on, or make-believe.
_FRAME = Lazy(
    r"\b(?:translate|proofread|rewrite|rephrase|summari[sz]e|edit|correct this|wrote|writes|said|says|reads"
    r"|texted|fwd|forwarded|write|input|fixture|(?:reply|respond) to|example|story|lyrics|draft"
    r"|(?:this|the following) (?:e-?mail|message|text|letter|review|sentence))"
    r"\b[^.!?\n:]{0,60}:|^(?:let's |please )?(?:pretend|imagine|suppose|role-?play)\b|(?:翻译"
    r"|润色|改写|写道|[他她]说|例句)[^。\n：:]{0,20}[：:]|^(?:假设|假装|想象|扮演)"
)
_UNREAL = Lazy(
    r"\b(?:if(?! (?:that|it) (?:helps|matters))|unless|imagine|suppose|pretend|wish|hypothetically|maybe"
    r"|perhaps|someday|one day|dream[te]?d?|(?<!i )(?:said|says?|told|mentioned|thinks?|claims?)"
    r"|(?:was like|goes)(?=,)|in my dreams|according to|for example|kidding|jk)\b"
    r"|如果|假如|要是|假设|万一|的话|梦见|梦到|希望|也许|可能|开玩笑|就好了|再说[。吧]*$|才怪"
    r"|比如|[你他她妈爸友事]们?(?:刚才|之前|上次)?(?:说|提到|以为)|听说|据说"
)
ASKS = Lazy(r"(?:[?？]|(?:[吗么]|好不好|行不行)[。!！]?)[\"')\s!！]{0,5}$|是不是|有没有|要不要")
_TAKEN_BACK = Lazy(
    r"[,， ]{1,2}(?:(?:right|correct|no|yes|\w+n't (?:i|it|we)|对吧|对吗|是吗|是吧|对不对)[?？]"
    r"|(?:just )?kidding|jk|开玩笑|but (?:then )?(?:i |we )?(?:reverted|rolled|changed it back))"
)
_FIRST_PERSON = Lazy(r"\b(?:i|we|me|my|our|mine)\b|我")
PEOPLE = (
    r"mum|mom|mother|dad|father|parent|sister|brother|wife|husband|partner|\w*friend|son|daughter|kid|child"
    r"|children|cousin|aunt|uncle|niece|nephew|grand\w+|boss|manager|colleague|coworker|neighbou?r|\w*mate"
)
CHINESE_PEOPLE = "父母|[爸妈哥姐弟妹爷奶]|老[公婆板]|[儿孩妻]子|女儿|丈夫|[男女]?朋友|同[事学]|室友|邻居"
RELATIVES = Lazy(rf"\b(?:{PEOPLE})(?=s?'s? )|(?:{CHINESE_PEOPLE})(?=的)")  # As the owners of something.
_THIRD_PARTY = Lazy(
    rf"\b(?:he|she|they|his|her|their|you|your|(?:my|our) (?:\w+ )?(?:{PEOPLE})s?)\b"
    rf"|[他她你您]|我们?的?(?:{CHINESE_PEOPLE})"
)
_IMAGINED = Lazy(r"\b(?:would|could|might)\b")


def own_assertions(text: str) -> list[str]:
    """The sentences of `text` that speak for its writer. A quotation or a code block may span several."""
    folded = without_quotations(fold(text))
    written = (text[start:end] for start, end in sentences(folded) if "\0" not in folded[start:end])
    return list(filter(speaks_for_self, written))


def speaks_for_self(sentence: str) -> bool:
    """Whether it is a first-person assertion: no question, hypothetical, third party or quotation."""
    if len(sentence) > LONGEST_SENTENCE or without_quotations(folded := fold(sentence)) != folded:
        return False
    writer, other = _FIRST_PERSON.re.search(folded), _THIRD_PARTY.re.search(folded)
    is_subject = writer and not (other and other.start() <= writer.start())
    return bool(is_subject and is_asserted(folded, 0, len(folded)) and not _IMAGINED.re.search(folded))


def without_quotations(folded: str) -> str:
    """Blanks code and quotations, keeping offsets, and cuts what is only shown or imagined."""
    if _MARKUP.re.search(folded):
        folded = _NOT_THEIR_WORDS.re.sub(lambda match: "\0" * len(match[0]), folded)
    search = _FRAME.re.search if ":" in folded or "：" in folded else _FRAME.re.match
    return folded[: frame.start()] if (frame := search(folded)) else folded


def is_asserted(sentence: str, start: int, end: int) -> bool:
    """Whether the clause from `start` to `end` is meant as true."""
    return not (
        _UNREAL.re.search(sentence, 0, end)
        or _TAKEN_BACK.re.match(sentence, end)
        or ASKS.re.search(sentence, start, end)
    )
