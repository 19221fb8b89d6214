"""Tells a writer's own words from what they paste, quote or make up.

Pasted text shows in three ways: markup sets it off, it has the form of a letter or a transcript, or the
writer points at it ("summarise this", "she wrote:"). Each is a function that yields the spans it covers.
A message that only hints at a paste keeps its sentences, but `doubtful_spans` says which may be another's.
"""

from collections.abc import Iterator

from memlab.language.passages import Span, sentences
from memlab.language.patterns import Lazy, fold

_MARKS = Lazy(r'[\n:："“「『`<>#\[]')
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
    r"|^(?:\S{1,20} ){1,2}[ \[—-]{0,3}(?:today at |[\d/-]{8,10} )?\d\d?:\d\d(?::\d\d| ?[ap]m)?\]? ?\n.*"
)
# In a recalled context only the first line under a heading needs a date.
_DATED_SECTION = Lazy(
    r"(?m)^(?:today is .{0,40}\n\s*)?(?!.*\b(?:i|my)\b).{1,120}:\s?\n\[\d\d? \w+ \d{4}(?: *\S.*\n?)++"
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
    r"|new|quick|one|small|fun|good|big|side|heads|please|done|hi|hey|decided|style|format"
    r"|unrelated|separately|setup|stack|environment|situation|detail|info|change|aside|extra|first"
    r"|second|finally|lastly|next|now|today|well|urgent|caution|restriction|limitation|diagnosis|history)s?\b"
    r"|我$|.?(?:注意|备注|更[正新]|纠正|补充|背景|提醒|记[住下]|待办|要求|规[则矩]|目标|计划|决定|问题|过敏"
    r"|忌口|病史|用药|姓名|年龄|职业|预算|另外|对了|重要|消息|说明|偏好)"
)
_LETTER = Lazy(
    r"(?m)^(?:(?:from|subject|发件人|主题)[:：]|-+ ?(?:forwarded|original) message|dear \w|to whom it may"
    r"|尊敬的|亲爱的.{1,8}[：:，]"
    r"|(?:hi|hello|hey) (?!there|again|claude|chatgpt|gpt|assistant)\w+(?: \w+)?, ?$)"
)
_SIGN_OFF = Lazy(
    r"(?m)^(?:(?:\w+ )?(?:regards|wishes|sincerely|faithfully)|best|thanks|thank you|cheers|love|yours|敬礼"
    r"|祝好)[,.!！，]?(?:\s{1,4}(?<=\n).{1,30}|(?<=,) \w+)? ?$"
)

_REWORD = r"summari[sz]e|translate|proof-?read|re-?write|rephrase|reword|paraphrase|polish|shorten|tl;?dr"
_WORK_ON = r"edit|fix|correct|improve|critique|analy[sz]e|classify|(?:tidy|clean) up|(?:reply|respond) to"
_DOCUMENT = (
    r"(?:e-?mail|letter|message|text|post|bio|profile|review|article|essay|paragraph|sentence|passage|comment"
    r"|tweet|thread|transcript|story|draft|cv|resume|excerpt|lyric|log|dm|ticket|example|input)s?\b"
)
_CHINESE_REWORD = "翻译|译成|总结|概括|润色|改写|校对|摘要|提炼"
_CHINESE_DOCUMENT = (
    "邮件|来信|封信|消息|短信|帖子|简介|简历|介绍|评论|文章|作文|段|句|记录|留言|文案|原文|朋友圈"
)
_COLON = r"(?::(?=\s)|：|:(?<=[一-鿿]:))"
_BEFORE_COLON = Lazy(
    rf"(?:\b(?:{_REWORD}|{_WORK_ON}|{_DOCUMENT}|wrote|writes|reads|sent|texted|posted|replied|fwd|forwarded"
    r"|(?:said|says|asked)(?=.{0,12}:)|(?:found|got|saw) this|this from)\b"
    rf"|{_CHINESE_REWORD}|{_CHINESE_DOCUMENT}|修改|改改|改一下|分析|回复|写道|写的|发来|发的|转发|[^我]说(?=[:：]))"
    rf"[^.!?。！？\n:：]{{0,60}}{_COLON}"
)
_BEFORE_BREAK = Lazy(
    rf"(?:\b(?:this|here's|here is|below is|following) (?:[\w']+ ){{0,4}}?{_DOCUMENT}"
    r"|\b(?:sent|wrote|posted|forwarded|found|saw|received|read|(?:think|make) of|thoughts on)"
    r" (?:me |us )?this\b"
    rf"|(?:这[是段篇封条]|[下上]面|以下).{{0,10}}(?:{_CHINESE_DOCUMENT})).{{0,100}}(?=\n\s*\S)"
)
_NO_ANNOUNCEMENT = Lazy(r"\babout (?:me|myself)\b|\b(?:i|we) said|thank|remember|in mind|记住|我介绍一下")
# "Translate this menu." may be followed by the writer's allergy, but "Translate this." by the text.
_ORDER = Lazy(
    rf"\b(?:{_REWORD}) (?:[\w']+ ){{0,3}}?(?:this|these|following|below|above)\b"
    rf"(?P<thing> (?!in\b|into|to\b|for\b|please|(?:\w+ )?{_DOCUMENT})\w)?|\blet's (?:role-?play|pretend)"
    rf"|(?:{_CHINESE_REWORD}).{{0,6}}(?:这[段篇封条句]|[下上]面|以[下上])|角色扮演"
    rf"|(?:这[段篇封条句]|[下上]面|以[下上]).{{0,12}}(?:{_CHINESE_REWORD})"
    rf"|\A(?:please |can you |请|帮我)?(?:{_REWORD}|{_CHINESE_REWORD})(?=.{{0,40}}\n\s*\S)"
)
_DELIMITED = Lazy(r"(?s)\s*(?:(-{3,}|={3,}|```|\"\"\").+?\1|[\"“「].+?[\"”」](?=\s|\Z|(?<=[”」])))")
_BACK_TO_THE_ASSISTANT = Lazy(
    r"\n\s*?\n(?=(?:btw|by the way|anyway|also|oh,? and|for context|fyi|unrelated|separately|as for me"
    r"|personally|remember|note that|keep (?:it|in mind)|from now on|(?:what|how) (?:do|should) (?:you|i)"
    r"|(?:can|could) you|help me|thoughts)\b|另外|对了|顺便|话说|帮我|记住|你觉得|我该|我自己)"
)
# A text that exists already, unlike the one in "write me a letter", or a part to play.
_NAMES_A_TEXT = Lazy(
    rf"(?:\b(?:this|these|that|the|his|her|their|from an?)|\w's) (?:[\w-]+ ){{0,2}}{_DOCUMENT}"
    rf"|\b(?:{_REWORD}|typos?|grammar|pretend|act as)\b|{_CHINESE_REWORD}|错别字|扮演|假装"
    rf"|(?:这.|的).{{0,4}}(?:{_CHINESE_DOCUMENT})"
)
_POINTS = Lazy(
    r"\b(?:this(?! (?:year|month|week\w*|morning|afternoon|evening|time)\b)|these(?! days)|here(?=\?)"
    rf"|below|above|following|thoughts|(?:make|{_WORK_ON}) it)\b"
    r"|这(?!个?[周月次几]|是我)|[下上]面|以[下上]|看看|改[改一]"
)
_LONGEST_POINTER = 120


def own_sentences(text: str) -> list[Span]:
    """The sentences of `text` that hold nothing but the writer's own words."""
    return [sentence for sentence, end in own_parts(text) if end == sentence[1]]


def own_parts(text: str) -> list[tuple[Span, int]]:
    """Each sentence that starts in the writer's own words, and where in the text those words end."""
    spans = sentences(text)
    folded = fold(text).replace("\r\n", " \n")
    if _MARKS.re.search(text):
        pasted = [*_set_off(text, folded), *_letters(folded), *(list(_mentioned(folded)) or _ordered(folded))]
    else:
        pasted = list(_ordered(folded)) if len(spans) > 1 else []
    is_pasted = bytearray(len(text))
    for start, end in pasted:
        is_pasted[start:end] = b"\1" * (end - start)
    cuts = ((span, is_pasted.find(1, *span)) for span in spans)
    return [(span, span[1] if cut < 0 else cut) for span, cut in cuts if cut != span[0]]


def doubtful_spans(text: str) -> list[Span]:
    """What follows talk of some text, and the lines beside a short first or last one that points at them."""
    folded, spans = fold(text).replace("\r\n", " \n").rstrip(), []
    if (named := _NAMES_A_TEXT.re.search(folded)) and not _NO_ANNOUNCEMENT.re.search(folded, 0, named.end()):
        spans.append((named.end(), _end_of_paste(folded, named.end())))
    if "\n" in folded.lstrip():
        first_end, last_start = folded.find("\n", len(folded) - len(folded.lstrip())), folded.rfind("\n")
        if _points(folded[:first_end]):
            spans.append((first_end, _end_of_paste(folded, first_end)))
        if _points(folded[last_start:]):
            spans.append((0, last_start))
    return spans


def _points(line: str) -> bool:
    is_pointer = len(line) <= _LONGEST_POINTER and (_POINTS.re.search(line) or _NAMES_A_TEXT.re.search(line))
    return bool(is_pointer) and not _NO_ANNOUNCEMENT.re.search(line)


def _set_off(text: str, folded: str) -> Iterator[Span]:
    """Code, quotations, and lines that start with a time or with the name of who said them."""
    for pattern in (_SET_OFF, _STAMPED_LINE, _DATED_SECTION):
        yield from (match.span() for match in pattern.re.finditer(folded))
    for line in _LABELLED_LINE.re.finditer(text):
        if not _OWN_LABEL.re.match(line[1].lower()):
            yield line.span()


def _letters(folded: str) -> Iterator[Span]:
    """From a header or a greeting by name to the signature."""
    end, may_be_signed = 0, True
    while "\n" in folded and (opening := _LETTER.re.search(folded, end)):
        signature = _SIGN_OFF.re.search(folded, opening.end()) if may_be_signed else None
        may_be_signed = bool(signature)  # One fruitless search to the end is enough.
        end = signature.end() if signature else _end_of_paste(folded, opening.start())
        yield opening.start(), end


def _mentioned(folded: str) -> Iterator[Span]:
    """What follows words such as "he wrote:" or "here is her email" at the end of a line."""
    for pattern in (_BEFORE_COLON, _BEFORE_BREAK):
        end = 0
        while pointer := pattern.re.search(folded, end):
            end = pointer.end()
            if not _NO_ANNOUNCEMENT.re.search(folded, max(0, pointer.start() - 16), end):
                end = _end_of_paste(folded, end)
                yield pointer.end(), end


def _ordered(folded: str) -> Iterator[Span]:
    """What follows an order such as "translate this", or the paragraphs before it when it comes last."""
    if not (order := _ORDER.re.search(folded)):
        return
    line_end = folded.find("\n", order.end(), len(folded.rstrip()))
    if line_end > 0:
        yield line_end, _end_of_paste(folded, line_end)
    elif (line_start := folded.rfind("\n", 0, order.start())) > 0:
        yield 0, line_start
    elif not order["thing"]:
        yield next(end for _, end in sentences(folded) if end > order.start()), len(folded)


def _end_of_paste(folded: str, start: int) -> int:
    """Its closing mark or signature, or a paragraph that turns to the assistant again, or else the end."""
    if delimited := _DELIMITED.re.match(folded, start):
        return delimited.end()
    body = next((at for at in range(start, len(folded)) if not folded[at].isspace()), start)
    back = _BACK_TO_THE_ASSISTANT.re.search(folded, body)
    limit = back.start() if back else len(folded)
    signature = _SIGN_OFF.re.search(folded, body, limit)
    return signature.end() if signature else limit
