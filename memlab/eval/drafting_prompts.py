"""What a reader is shown to draft a label, and the checks that its draft must pass."""

import re
from dataclasses import dataclass

from memlab.eval.datasets.assembly import language_of
from memlab.language.secrets import mask_secrets
from memlab.language.terms import is_word, terms
from memlab.models.embedders import Embedder
from memlab.records import Message, Turn

# The categories of drafted labels.
QUESTION, REQUEST, ADVICE = "question", "everyday-request", "advice"


_TASKS = {
    QUESTION: "Write one short question that the line answers. Name its subject in other words.",
    REQUEST: "Write one short request to an assistant, which it would do better if it remembered the line.",
    ADVICE: "Write one short question that asks the assistant what it said. Name its subject in other words.",
}
_CUES = {QUESTION: "Question about {}", REQUEST: "Request about {}", ADVICE: "Question"}
# A speaker, a line and its draft, by kind and language. A small model learns the task from these alone.
_EXAMPLES = {
    (QUESTION, "en"): (
        (
            "Omar",
            "Finally got the violin restrung, so I can go back to orchestra on Fridays.",
            "Which musical instrument does Omar play?",
        ),
        (
            "Lena",
            "Thanks! We drove up to Skye in June and it poured the whole week.",
            "Where did Lena spend the summer holiday?",
        ),
        (
            "Omar",
            "The nightly job kept timing out, so we swapped Redis for Postgres.",
            "Why did Omar change databases?",
        ),
        (
            "Lena",
            "That sounds great. By the way, I paid the plumber 140 for the leaking tap.",
            "How much did Lena's plumbing repair cost?",
        ),
        (
            "Omar",
            "Guess what? I handed in my notice at the bakery last Monday. Scary!",
            "When did Omar quit the job?",
        ),
        (
            "Lena",
            "You are right. Yoga at sunrise is what keeps me sane these days.",
            "What exercise helps Lena cope with stress?",
        ),
    ),
    (REQUEST, "en"): (
        (
            "Omar",
            "Prawns bring me out in a rash, I found that out at a wedding.",
            "Suggest a seafood dish to cook for Omar.",
        ),
        (
            "Lena",
            "Thanks! The twins just turned six and they are mad about dinosaurs.",
            "Help me pick a present for Lena's kids.",
        ),
        (
            "Omar",
            "That sounds great. My knee has been sore ever since the half marathon.",
            "Plan a running workout for Omar.",
        ),
        (
            "Lena",
            "Our servers are stuck on Python 3.9 until the audit is over.",
            "Write an install script for Lena's backend.",
        ),
        (
            "Omar",
            "You are right. I stayed up all night with another Agatha Christie.",
            "Recommend a novel that Omar would enjoy.",
        ),
    ),
    (ADVICE, "en"): (
        (
            "You",
            "Oh dear. Soak the pan overnight in baking soda, then use a wooden scraper.",
            "How did you tell me to clean burnt cookware?",
        ),
        (
            "You",
            "Good question! Add a retry with exponential backoff around the fetch call.",
            "What fix did you suggest for failing requests?",
        ),
        (
            "You",
            "Porto is lovely in May, and cheaper than Lisbon. Shall I find hotels?",
            "Which Portuguese city did you recommend?",
        ),
        (
            "You",
            "That is normal. Keep the wrist raised and ice it for ten minutes at a time.",
            "What did you advise for my injured arm?",
        ),
    ),
    (ADVICE, "zh"): (
        ("你", "用小苏打把锅泡一夜，再拿木铲刮。", "你说烧糊的厨具怎么清洗？"),
        ("你", "五月的大理很舒服，也比丽江便宜。", "你推荐过云南哪个城市？"),
    ),
    (QUESTION, "zh"): (
        ("小王", "小提琴终于换好弦了，周五又能去乐团排练。", "小王会什么乐器？"),
        ("李梅", "六月开车去了青岛，结果下了一整周的雨。", "李梅夏天在哪里度假？"),
        ("小王", "水龙头漏水，师傅上门收了我一百四。", "小王那次维修花了多少钱？"),
    ),
    (REQUEST, "zh"): (
        ("小王", "我一吃虾就起疹子。", "晚饭给小王推荐一道海鲜。"),
        ("李梅", "双胞胎刚满六岁，特别迷恐龙。", "帮李梅给孩子挑个礼物。"),
        ("小王", "跑完半马以后膝盖一直疼。", "给小王排个锻炼计划。"),
    ),
}
# Told of a line that "I" said, a small model interviews the speaker ("What is your favourite food?").
# So a user without a name is lent one, and the draft is put into the first person afterwards.
_LENT_NAMES = {"en": ("Sam", "Robin"), "zh": ("阿杰", "阿敏")}
_ASSISTANT = {"en": "You", "zh": "你"}
_FIRST_PERSON = {
    "en": (
        (r"NAME['’]s\b", "my"),
        (r"\b([Dd])oes NAME", r"\1o I"),
        (r"\b([Hh])as NAME", r"\1ave I"),
        (r"\b[Ii]s NAME", "am I"),
        (
            r"(?i)\b(about|at|by|for|from|of|on|to|with|help|keep|make|made|give|gave|tell|told)(s|ed)? NAME",
            r"\1\2 me",
        ),
        (r"NAME(?=\W*$| to\b)", "me"),
        (r"NAME is\b", "I am"),
        (r"NAME has\b", "I have"),
        (r"NAME (?!was\b)(?:(do|go|\w+(?:ch|sh|ss|x))e|(\w+[^\Wsu]))s\b", r"I \1\2"),
        (r"NAME", "I"),
        (r"\b(I|me)\b(.*?)\b(?:his|her|their)\b(?= \w)", r"\1\2my"),
    ),
    "zh": (("NAME", "我"),),
}
_CUE = re.compile(r"^\W*(?:question|request)\b[^:]{0,40}:", re.IGNORECASE)
_MOST_COPIED = 0.5
_LEAST_LIKENESS = 0.25  # A cosine of the default embedder.
_FEWEST_WORDS = 2


@dataclass(frozen=True)
class Task:
    """A message of one `kind` to be drafted about `line`, which is part of `turn`."""

    kind: str
    line: str
    turn: Turn

    @property
    def language(self) -> str:
        return language_of(self.line)

    @property
    def _name(self) -> str:
        if self.kind == ADVICE:
            return _ASSISTANT[self.language]
        if self.turn.speaker:
            return self.turn.speaker
        usual, other = _LENT_NAMES[self.language]
        return other if usual in self.line else usual

    def prompt(self) -> list[Message]:
        """All but the last message are shared by a kind and language, so that a reader can reuse them."""

        def asking(name: str, line: str) -> Message:
            return Message(role="user", content=f'{name} said: "{line}"\n{_CUES[self.kind].format(name)}:')

        task = f"You are given a line from an old chat. {_TASKS[self.kind]} Use the language of the line."
        messages = [Message(role="system", content=task)]
        for name, line, draft in _EXAMPLES[self.kind, self.language]:
            messages += [asking(name, line), Message(role="assistant", content=draft)]
        return [*messages, asking(self._name, self.line)]

    def message(self, reply: str) -> str:
        """A reply's first line as the user would type it, without any cue or quotes around it."""
        text = _CUE.sub("", reply.strip().partition("\n")[0]).strip(' *"“”')
        if self.turn.role == "user" and not self.turn.speaker:
            name = rf"(?<![A-Za-z]){self._name}(?![A-Za-z])"
            for pattern, replacement in _FIRST_PERSON[self.language]:
                text = re.sub(pattern.replace("NAME", name), replacement, text)
        return mask_secrets(text[:1].upper() + text[1:])

    def flaw(self, message: str, embedder: Embedder) -> str | None:
        """Why a draft is not worth keeping, if it is not."""
        words = content_words(message) - content_words(self._name)
        if len(words) < _FEWEST_WORDS:
            return "were too vague"
        shared = words & content_words(self.turn.text)
        if len(shared) > _MOST_COPIED * len(words):
            return "copied their turn's words"
        if any(words <= content_words(draft) for _, _, draft in _EXAMPLES[self.kind, self.language]):
            return "copied an example"
        # Either a word or a likeness will do, so that this favours neither keyword nor vector search.
        likeness = embedder.embed_query(message).vector @ embedder.embed_query(self.line).vector
        if not shared and likeness < _LEAST_LIKENESS:
            return "were about something else"
        return None


def content_words(text: str) -> set[str]:
    """The words that keyword search would match."""
    return set(filter(is_word, terms(text)))
