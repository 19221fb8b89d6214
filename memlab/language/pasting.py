"""Tells a writer's own words from what they paste, quote or make up.

Pasted text shows in three ways: markup sets it off, it has the form of a letter or a transcript, or the
writer points at it ("summarise this", "she wrote:"). Each is a function that yields the spans it covers.
"""

from collections.abc import Iterator

from memlab.language.passages import Span, sentences
from memlab.language.patterns import Lazy, fold

_MAY_HOLD_A_PASTE = Lazy(r'[\n:："“「『`>]|[.?!。？！] ?\S')
_SET_OFF = Lazy(
    r"(?s:(```|~~~|\"\"\").*?(?:\1|\Z))|(?s:<([a-z][\w-]{0,30})>.*?(?:</\2>|\Z))(?<=>)"
    r"|(?m:^(?: {0,3}>|//|#).*)"
    # A quotation counts when it has a speaker or several sentences, which a title or a term has not.
    r"|(?<!\d)[\"“「『](?! )(?=[^\"“”「」『』]{0,2000}?(?:\b(?:i|my|we)\b|我|[.!?]\s+\w|。.))"
    r"[^\"“”「」『』]{1,4000}[\"”」』]|`[^`\n]{0,80}\b(?:i|my) [^`\n]{1,200}`"
)
# A line of a log, a transcript or a recalled context starts with its time.
_STAMPED_LINE = Lazy(
    r"(?m)^[-* \t]{0,8}(?:\[[^\]\n]{0,40}\d[^\]\n]{0,40}\]|\d{1,4}[-/]\d\d?[-/]\d{1,4},?[ t]\d\d?:\d\d"
    r"|\d\d?:\d\d:\d\d|<\w{1,20}> ).*"
    r"|^(?:\S{1,20} ){1,2}[ \[—-]{0,3}(?:today at |[\d/-]{8,10} )?\d\d?:\d\d(?::\d\d| ?[ap]m)?\]?\n.*"
)
_LABELLED_LINE = Lazy(
    r"(?m)^[*@]{0,2}([A-Za-z][\w.-]{0,20}(?: [A-Z]\w{0,20})?|[一-鿿]{1,3})\*{0,2}(?:: |：).*"
)
# People label their own lines too, but with what the line is, never with who says it.
_OWN_LABEL = Lazy(
    r"(?:me|my|i|note|nb|update|edit|correction|context|background|reminder|remember|to-?do|task|fyi|btw|also"
    r"|p\.?s|important|warning|caveat|constraint|requirement|rule|instruction|preference|goal|plan|decision"
    r"|question|problem|issue|news|status|allerg\w+|diet\w*|medica\w+|med|condition|health|name|age|job|again"
    r"|location|budget|deadline|request|anyway|ok|okay|so|oh|and|but|actually|sorry|confession|disclaimer"
    r"|new|quick|one|small|fun|good|big|side|heads|please|done|hi|hey|decided|style|format)s?\b"
    r"|我$|.?(?:注意|备注|更[正新]|纠正|补充|背景|提醒|记[住下]|待办|要求|规[则矩]|目标|计划|决定|问题|过敏"
    r"|忌口|病史|用药|姓名|年龄|职业|预算|另外|对了|重要|消息|说明|偏好)"
)
_LETTER = Lazy(
    r"(?m)^(?:(?:from|subject|发件人|主题)[:：]|-+ ?(?:forwarded|original) message|dear \w|to whom it may"
    r"|(?:hi|hello|hey) (?!there|again|claude|chatgpt|gpt|assistant)\w+(?: \w+)?,$|尊敬的|亲爱的.{1,8}[：:，])"
)
_SIGN_OFF = Lazy(
    r"(?m)^(?:(?:\w+ )?(?:regards|wishes|sincerely|faithfully)|best|thanks|thank you|cheers|love|yours|敬礼"
    r"|祝好)[,.!！，]?(?:\n{1,2}.{1,30}|(?<=,) \w+)?$"
)

_EDIT = (
    r"summari[sz]e|translate|proof-?read|re-?write|rephrase|reword|paraphrase|polish|shorten|tl;?dr|critique"
    r"|edit|fix|correct|improve|review|analy[sz]e|classify|tidy up|clean up|(?:reply|respond) to"
)
_DOCUMENT = (
    r"e-?mail|letter|message|text|post|bio|profile|review|article|essay|paragraph|sentence|passage|comment"
    r"|tweet|thread|transcript|story|draft|note|cv|resume|excerpt|lyric|log|chat|dm|ticket|example|input|form"
)
_CHINESE_EDIT = "翻译|译成|总结|概括|润色|改写|校对|修改|改改|改一下|分析|回复|摘要|提炼"
_CHINESE_DOCUMENT = (
    "邮件|来信|封信|消息|短信|帖子|简介|简历|介绍|评论|文章|作文|段|句|记录|留言|文案|原文|朋友圈"
)
# An order to work on a text announces that text wherever it stands.
_ORDER = Lazy(
    rf"\b(?:{_EDIT}) (?:[\w']+ ){{0,3}}?(?:this|these|following|below|above)\b|\blet's (?:role-?play|pretend)"
    rf"|(?:{_CHINESE_EDIT}).{{0,6}}(?:这[段篇封条句份个]|[下上]面|以[下上])|角色扮演"
    rf"|(?:这[段篇封条句份]|[下上]面|以[下上]).{{0,12}}(?:{_CHINESE_EDIT})"
)
# A mention announces it only before a colon or a line break.
_MENTION = Lazy(
    rf"(?:\b(?:{_EDIT}|(?:{_DOCUMENT})s?|wrote|writes|said|says|reads|sent|texted|posted|replied|asked|fwd"
    rf"|forwarded|found this|got this|saw this|this from)\b|{_CHINESE_EDIT}|{_CHINESE_DOCUMENT}|写道|写的|发来"
    r"|发的|转发|[^我]说(?=[:：]))[^.!?。！？\n:：]{0,60}(?::(?=\s)|：|:(?<=[一-鿿]:))"
    rf"|(?:\b(?:this|here's|here is|below is|following) (?:[\w']+ ){{0,4}}?(?:{_DOCUMENT})s?\b"
    r"|\b(?:sent|wrote|posted|forwarded|got|found|saw|received) (?:me |us )?this\b"
    rf"|(?:这[是段篇封条]|[下上]面|以下).{{0,10}}(?:{_CHINESE_DOCUMENT})).{{0,100}}(?=\n)"
)
_ABOUT_THE_WRITER = Lazy(
    r"\babout (?:me|myself)\b|\b(?:side|quick|a|please|to) note\b|^note\b|\b(?:i|we) said|remember|记住|我介绍"
)
_COLON = Lazy(r":(?=\s)|：|:(?<=[一-鿿]:)")
_DELIMITED = Lazy(r"(?s)\s*(?:(-{3,}|={3,}|```|\"\"\").+?\1|[\"“「].+?[\"”」](?=\s|\Z|(?<=[”」])))")
_BACK_TO_THE_ASSISTANT = Lazy(
    r"\n\s*?\n(?=(?:btw|by the way|anyway|also|oh,? and|for context|fyi|unrelated|separately|as for me"
    r"|personally|remember|note that|keep (?:it|in mind)|from now on|(?:what|how) (?:do|should) (?:you|i)"
    r"|(?:can|could) you|help me|thoughts)\b|另外|对了|顺便|话说|帮我|记住|你觉得|我该|我自己)"
)


def own_sentences(text: str) -> list[Span]:
    """The sentences of `text` that hold nothing but the writer's own words."""
    return [sentence for sentence, end in own_parts(text) if end == sentence[1]]


def own_parts(text: str) -> list[tuple[Span, int]]:
    """Each sentence that starts in the writer's own words, and where in the text those words end."""
    if not _MAY_HOLD_A_PASTE.re.search(text):
        return [(sentence, sentence[1]) for sentence in sentences(text)]
    folded = fold(text).replace("\r\n", " \n") if "\r" in text else fold(text)
    is_pasted = bytearray(len(text))
    for start, end in (*_set_off(text, folded), *_letters(folded), *_announced(folded)):
        is_pasted[start:end] = b"\1" * (end - start)
    cuts = ((sentence, is_pasted.find(1, *sentence)) for sentence in sentences(text))
    return [(sentence, sentence[1] if cut < 0 else cut) for sentence, cut in cuts if cut != sentence[0]]


def _set_off(text: str, folded: str) -> Iterator[Span]:
    """Code, quotations, and lines that start with a time or with the name of who said them."""
    yield from (match.span() for match in _SET_OFF.re.finditer(folded))
    yield from (match.span() for match in _STAMPED_LINE.re.finditer(folded))
    for line in _LABELLED_LINE.re.finditer(text):
        if not _OWN_LABEL.re.match(line[1].lower()):
            yield line.span()


def _letters(folded: str) -> Iterator[Span]:
    """From a header or a greeting by name to the signature."""
    end = 0
    while "\n" in folded and (opening := _LETTER.re.search(folded, end)):
        signature = _SIGN_OFF.re.search(folded, opening.end())
        end = signature.end() if signature else _end_of_paste(folded, opening.start())
        yield opening.start(), end


def _announced(folded: str) -> Iterator[Span]:
    """What follows the words that point at a text, or what precedes them when they come last."""
    end = 0
    for pointer in _MENTION.re.finditer(folded):
        lead = folded[max(0, pointer.start() - 12) : pointer.end()]
        if pointer.start() >= end and not _ABOUT_THE_WRITER.re.search(lead):
            end = _end_of_paste(folded, pointer.end())
            yield pointer.end(), end
    order = _ORDER.re.search(folded)
    if not order or end:
        return
    line_start = folded.rfind("\n", 0, order.start()) + 1
    line_end = folded.find("\n", order.end(), len(folded.rstrip()))
    if colon := _COLON.re.search(folded, order.end(), line_end if line_end > 0 else len(folded)):
        start = colon.end()
    elif line_end > 0:
        start = line_end
    elif line_start:
        yield 0, line_start
        return
    else:
        start = next(stop for _, stop in sentences(folded) if stop > order.start())
    yield start, _end_of_paste(folded, start)


def _end_of_paste(folded: str, start: int) -> int:
    """Its closing mark or signature, or a paragraph that turns to the assistant again, or else the end."""
    if delimited := _DELIMITED.re.match(folded, start):
        return delimited.end()
    body = len(folded) - len(folded[start:].lstrip())
    back = _BACK_TO_THE_ASSISTANT.re.search(folded, body)
    limit = back.start() if back else len(folded)
    signature = _SIGN_OFF.re.search(folded, body, limit)
    return signature.end() if signature else limit
