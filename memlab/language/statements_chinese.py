"""Chinese statement rules. Matters have the same names as the English ones."""

import re

from memlab.language.changes import CHINESE_CHANGED
from memlab.language.entities import CITIES, SURNAMES
from memlab.language.figures import find_figures
from memlab.language.patterns import Lazy
from memlab.language.statement_rules import (
    DETAIL,
    TOOL_KINDS,
    Dialect,
    Rule,
    amount,
    by_head,
    digits,
    figures,
)

_TAIL = Lazy(
    r"(?:[了啦啊呀哦呢吧嘛哈的。！!.~～ ]|工作|上班|生活|定居|这边|那边|(?:已经|快"
    r"|有)?[\d一两三几半多]{1,3}个?[年月]多?){1,8}$"
)
_NOT_A_THING = Lazy(r"[这那你您他她它]|.*(?:什么|怎么|哪|谁|啥|的话|的时候|的人)|[得着过了不上到]|一下|来$")
_LEADING = Lazy(r"^(?:[吃喝看听玩打踢弹练学用抽吸做](?=.)|[一两三几]?[杯个只条台款辆部](?=..)|的是|了)*")
_LOCAL = Lazy(
    r".*(?:[区路街楼层村镇苑园家里边面旁那间位室]|附近|宿舍|酒店|公寓|学校|公司|医院|房子?|一起|隔壁|中心|乡下"
    r"|国外|中国|省)$"
)
_AROUND_TOPIC = Lazy(
    "^(?:的|(?:房东|老板|公司|医生|老师)?把|将|每[天周月]|以后|新的){1,3}|(?:现在|目前|已经|以后|从.+|都|又|也|被|就){1,3}$"
)
# Pronouns, punctuation, a lone character, and the starts of verbs such as 控制在 and 还有.
_NO_TOPIC = Lazy(
    r"[这那你您他她它我不没想是把]|[^\w 一-鿿-]|什么|[今明昨]天|[上下]午|问题|结果|答案"
    "|好像|大概|计划|^.$(?<![猫狗车烟酒])|(?:[要能该还只但稳]|控制|集中|维持|安排|基本)$"
)
_ONLY_FIGURES = Lazy("(?:[每本下的约 #]|大约|[早晚]上|[上中下]午){0,6}#(?:[上中下]午|[早晚]上|左右|.)?")
_ARTICLE = Lazy("一[个位次人天]")
_LATIN_NAME = Lazy(r"(?!http)[a-z][\w .+#-]*")
_LASTING = Lazy("不再|再也|现在|如今|已经|以后")
_SAME = {
    "颜色": "colour", "电影": "film", "书": "book", "食物": "food", "菜": "food", "歌手": "singer",
    "生日": "birthday", "地址": "address", "住址": "address", "血型": "blood type", "预算": "budget",
    "领导": "manager", "老板": "manager", "上司": "manager", "经理": "manager", "老师": "教师",
    "程序员": "工程师", "postgresql": "postgres", "vs code": "vscode", "结婚": "married", "已婚": "married",
    "离婚": "divorced", "订婚": "engaged", "单身": "single", "分手": "single",
}  # fmt: skip


def _phrase(words: str) -> str:
    return _TAIL.re.sub("", words).strip(' 《》“”"')


def _title(words: str, clause: str) -> list[str]:
    phrase = _phrase(words)
    return [_SAME.get(phrase, phrase)] if 0 < len(phrase) <= 30 and not _NOT_A_THING.re.match(phrase) else []


def _things(words: str, clause: str) -> list[str]:
    items = re.split("、|还有|以及|(?<=.)[和跟与](?=.)", words)
    return [value for item in items for value in _title(_LEADING.re.sub("", item) or item, clause)]


def _town(words: str, clause: str) -> list[str]:
    """Only towns compete: someone in 杭州 may also live in 西湖区, or near the office."""
    if city := re.match(f"(?:..省?)??({CITIES})(?![路街]|.{{0,8}}(?:酒店|宾馆|民宿))", words):
        return [city[1]]
    names = [name.partition("市")[0] for name in _title(words, clause) if not _LOCAL.re.match(name)]
    return [name for name in names if 2 <= len(name) <= 4 and name not in TOOL_KINDS and not name.isascii()]


def _label(words: str, clause: str) -> list[str]:
    return [_SAME.get(words, words)]


def _gist(words: str, clause: str) -> list[str]:
    return [key[:40]] if (key := _phrase(words)) else []


def _topic(words: str, clause: str) -> list[str]:
    key = _AROUND_TOPIC.re.sub("", words).strip()
    return [key] if key and not _NO_TOPIC.re.search(key) else []


def _given_up(words: str, clause: str) -> list[str]:
    """不去健身房了 may mean only tonight."""
    return _topic(words, clause) if _LASTING.re.search(clause) else []


def _value(words: str, clause: str) -> list[str]:
    """Words that are little but figures, or a name in Latin letters."""
    phrase = rest = _phrase(words)
    for figure in find_figures(phrase):
        rest = rest.replace(figure.words, "#")
    if _ONLY_FIGURES.re.fullmatch(rest) and not _ARTICLE.re.match(phrase):
        return figures(phrase, clause)
    return [_SAME.get(phrase, phrase)] if _LATIN_NAME.re.fullmatch(phrase) else []


THINGS, TOWN, TITLE, GIST = (f"(?P<{cleaner}>.+)" for cleaner in ("things", "town", "title", "gist"))
# After a verb that takes other objects too, as in 家在装修, a town has to look like one.
_PLAINLY_TOWN = f"(?=.{{0,3}}(?:{CITIES}|.[州市县]))"
_JOB = (
    r"(?:一?[名个位])?[^的想去说看找问]{0,8}?(?P<label>工程师|程序员|设计师|老师|教师|医生|护士|律师|会计|厨师|司机|警察"
    r"|记者|编辑|产品经理|销售|公务员|研究员|分析师|翻译|店长|教练|运营|药剂师|建筑师)[了啦。！!.]*$"
)
_IS = rf"(?:现在|已经)?(?:{CHINESE_CHANGED}|是|为|[:：]) ?"
_STANDS = f"(?:{CHINESE_CHANGED}|设置?[成为]|定在|用的是|是|(?<!现)在|有)"
_ONE_AMOUNT = "预算|身高|体重|房租|工资|鞋码"
_FIRM = r"(?P<title>(?![家外这那找]|努力|认真|准备)[^的了着]{2,14}?)(?<![上里边面下馆])(?:公司)?"
_TOOL = r" ?(?P<things>[a-z][a-z\d .+#-]{1,20})"
_HANDSET = r"(?:iphone|pixel)(?: ?\d+)?|(?:安卓|苹果|华为|小米)(?=手机)"
_LIKE = "喜欢|爱|热爱|酷爱|迷上了|爱上了|喜欢上了"
_DO = "吃|喝|用|玩|打|抽|吸|练|学|弹|踢"

_RULES = [
    Rule("住在|家住|定居在|定居|居住在", TOWN, "residence={town}"),
    Rule("家在|新家在|的新家在|生活在|住", _PLAINLY_TOWN + TOWN, "residence={town}"),
    Rule("搬到|搬去|搬来|搬回|搬家到|移居", f"了?{TOWN}", "residence={town}", event=True),
    Rule("从", f".{{2,8}}?搬(?:家)?[到去来回]了?{TOWN}", "residence={town}", event=True),
    Rule("在", _PLAINLY_TOWN + "(?P<town>.{2,6}?)(?:定居|生活)", "residence={town}"),
    Rule("不住在|不住|不再住在", f"(?=.*了){TOWN}", "residence:{town}=no"),
    Rule("不在|不再在", "(?P<town>.{2,6}?)(?:住|生活)了", "residence:{town}=no"),
    Rule("搬离|搬出", f"了?{TOWN}", "residence:{town}=no", event=True),
    Rule("住在|家在|家住|搬到", f"了?{TITLE}", "home:{title}=yes", confidence=0.6),
    Rule("来自|老家在|老家是|出生在", TITLE, "origin:{title}=yes"),
    Rule("在", f"(?P<label>{CITIES})(?:工作|上班)", "work city={label}"),
    Rule("在", f"{_FIRM}(?:做|当|担任){_JOB}", "employer={title};job={label}"),
    Rule("在", f"{_FIRM}(?:工作|上班|任职)(?!的|时|很|太|中)", "employer={title}"),
    Rule("入职|跳槽到|跳槽去|就职于|换工作到|换工作去", f"了?{_FIRM}[了啦。！!.]*$", "employer={title}",
         event=True),
    Rule("辞职了|离职了|被裁了|失业了|被裁员了", "", "employer=none", event=True),
    Rule("从", f"{_FIRM}(?:离职|辞职)", "employer:{title}=no", event=True),
    Rule("离开", f"了?{_FIRM}了?[。！!.]*$", "employer:{title}=no", confidence=0.6, event=True),
    Rule("退休了", "", "job=retired;employer=none", event=True),
    Rule("是|的职业是|的工作是|职业是", _JOB, "job={label}"),
    Rule("当上|成为|成了|转行做|转行当|改行做|改行当", f"了?{_JOB}", "job={label}", event=True),
    Rule("是做|从事", TITLE, "job={title}"),
    Rule("转行做|改行做", f"了?{TITLE}", "job={title}", event=True),
    Rule("在读|在上", "(?:研|博|大学|大[一二三四]|高中)", "student=yes"),
    Rule("毕业", "[了啦]", "student=no", event=True),
    Rule("是", ".{0,6}?(?:学生|研究生)[。！]*$", "student=yes"),
    Rule("吃不了|吃不得|喝不了", THINGS, "habit:{things}=no", confidence=0.8),
    Rule("坐|骑|开|走", "(?P<label>地铁|公交|自行车|电动车|车|路)去?(?:上班|通勤)[了。！]*$",
         "commute={head}{label}", alone=True),
    Rule("叫|的名字是|的名字叫|名字叫|名字是|改名叫|叫我",
         rf"(?P<title>(?:(?<=名字.|改名叫)[一-鿿]|[小阿老{SURNAMES}])[一-鿿]{{1,2}}?| ?[a-z]{{2,20}})"
         r"(?:就行|就好|吧)?[。！!.]*$",
         "name={title}"),
    Rule("今年|满|是", r"(?:已经|刚满)? ?(?P<digits>\d{1,2}) ?(?:岁(?!的|时|那|就|开始)|(?<=\d\d)[了。]?$)",
         "age={digits}"),
    Rule("1|2|3|4|5|6|7|8|9", r"(?P<digits>\d) ?岁[了啦。！]*$", "age={head}{digits}"),
    Rule("的|新|手机|电话",
         r"新?的?(?:手机|电话)?(?:号码?)?(?<=[机话号码])" rf"(?:{_IS})?(?P<digits>\+?\d[\d -]{{6,18}})",
         "phone={digits}", alone=True),
    Rule("的|新|手机", rf"新?的?(?:手机)?尾号(?:{_IS})?(?P<digits>\d{{4}})", "phone ending={digits}",
         alone=True),
    Rule("的|新|邮", rf"新?的?(?:电子)?邮?箱(?:地址)?{_IS}(?P<label>[\w.+-]+@[\w.-]+\w)", "email={label}",
         alone=True),
    Rule("结婚|订婚", "[了啦]", "relationship={head}", event=True),
    Rule("离婚|分手", "[了啦]", "relationship={head};partner=none", event=True),
    Rule("和|跟", "(?P<title>.{1,6}?)(?:已经)?(?:分手|离婚)了", "partner:{title}=no", event=True),
    Rule("单身|已婚", "[了啦。！!.]*$", "relationship={head}"),
    Rule("的|老|妻|丈|男|女|爱", r"(?:老?[婆公]|妻?子|丈?夫|[男女]?朋友"
         r"|爱?人)(?<!的朋友)(?<!儿子)叫(?![我你他她了]|外卖)(?P<title>.{2,6})$", "partner={title}"),
    Rule("的",
         r"新?(?P<label>领导|老板|上司|经理|导师|房东)(?:叫(?!我)|是(?!个|一|很)|换成了?)(?P<title>.{2,5})$",
         "{label}={title}"),
    Rule("不再吃素|不吃素了|不再是素食|开始吃肉", "", "diet:vegetarian=no", event=True),
    Rule("吃素|是素食|开始吃素|改吃素", "", "diet=vegetarian"),
    Rule("对", r"(?P<things>.{1,20}?)(?:已经|并)?(?:不再?|没有)过敏", "allergy:{things}=no", confidence=0.95),
    Rule("对|吃", r"(?P<things>.{1,20}?)(?:严重|有点|也|都|会|很)*过敏", "allergy:{things}=yes",
         confidence=0.95),
    Rule("有|患有|得了|确诊了", r"(?P<label>糖尿病|高血压|哮喘|痛风|鼻炎|乳糖不耐受?|抑郁症|偏头痛)",
         "health:{label}=yes", confidence=0.9),
    Rule("的", "(?P<label>猫|狗|儿子|女儿)的?(?:名字)?叫(?![我你他她了])(?P<title>.{1,6})$",
         "has:{label} {title}=yes"),
    Rule("有|养了|养着", r"(?P<amount>[两三四五六七八九2-9][个只条])(?P<label>猫|狗|孩子)[了啦。！]*$",
         "has:{label}={amount}"),
    Rule("养了|养着|领养了|家养了", THINGS, "has:{things}=yes", event=True),
    Rule("有", r"(?P<gist>[一两三]?[个只条](?:儿子|女儿|孩子|哥哥|姐姐|弟弟|妹妹|.{0,3}[猫狗]).*)",
         "has:{gist}=yes"),
    Rule("开一辆|开的是|的车是|的车换成|换了辆|换了一辆", f"(?!.*[色会]的?[。！]*$)了?(?:一?辆)?{TITLE}",
         "car={title}", event=True),
    Rule("用的是|用|换了|换成|改用|买了", f"了?一?[个部台]? ?(?P<label>{_HANDSET})",
         "detail:{label}:phone={label}"),
    Rule("最喜欢|最爱", f"[吃喝看听]?的(?P<label>(?!是).{{1,6}}?){_IS}{TITLE}", "favourite:{label}={title}",
         "preference", 0.9),
    Rule("的", f"新?(?P<label>{_ONE_AMOUNT}){_IS}(?!.*号)(?P<amount>.+)", "{label}={amount}"),
    Rule(_ONE_AMOUNT, rf"(?:{_IS}|(?=\d))(?P<amount>.+)", "{head}={amount}"),
    Rule("的", f"新?(?P<label>生日|地址|住址|血型|工号|学号|专业|时区){_IS}{TITLE}", "{label}={title}"),
    Rule("生日|地址|血型", rf"(?:{_IS}|(?=\d)){TITLE}", "{head}={title}"),
    Rule("不喜欢|不爱|讨厌|不再喜欢|不太喜欢|受不了|最讨厌|不怎么喜欢", THINGS, "like:{things}=no",
         "preference", 0.8),
    Rule("更喜欢|偏好|偏爱", THINGS, "prefer:{things}=yes", "preference"),
    Rule("习惯", f"(?!了){GIST}", "habit:{gist}=yes", "preference", 0.7),
    Rule(f"喜欢上了|爱上了|最喜欢|最爱|{_LIKE}", f"(?!人|好){THINGS}", "like:{things}=yes", "preference",
         0.75),
    Rule("从|把", r"(?P<things>.{1,20}?)(?:换|切换|迁移|改|转)[成到用]了?(?!\d|周.)(?P<things2>.+)",
         "ended:{things}=no;habit:{things2}=yes", event=True),
    Rule("改用|换用|换成|改喝|迁移到", THINGS, "habit:{things}=yes", event=True),
    Rule("戒掉|戒|放弃", THINGS, "habit:{things}=no", event=True),
    Rule("把", "(?P<things>.{1,8}?)给?戒掉?了", "habit:{things}=no", event=True),
    Rule("不再|从不|不能|再也不|不", f"(?:{_DO})(?<!不用)(?!算|扰|了){THINGS}", "habit:{things}=no",
         confidence=0.8),
    Rule("不用", f"{_TOOL}了", "habit:{things}=no", confidence=0.8),
    Rule("部署在|跑在", THINGS, "habit:{things}=yes", confidence=0.7),
    Rule("用|在用|用的是", _TOOL, "habit:{things}=yes", confidence=0.7),
    Rule("每天|每周|经常|开始|在|正在", f"(?:早上|晚上)?都?(?:{_DO})(?:一次)?(?![饭算校院]){THINGS}",
         "habit:{things}=yes", confidence=0.7, alone=True),
    Rule("每天|每周|经常|开始", "(?:早上|晚上)?都?(?P<things>跑步|游泳|健身|冥想|骑车)", "habit:{things}=yes",
         confidence=0.7, event=True),
    Rule("用的是|使用|会说", THINGS, "habit:{things}=yes", confidence=0.7),
    Rule("抽烟|吸烟", "[。！!.]*$", "habit:烟=yes"),
    Rule("决定", f"了?(?:用|使用|采用|改用){_TOOL}[了。！]*$", "habit:{things}=yes", "decision"),
    Rule("决定|确定用|敲定|选定|商定|就用|就选|就按|定了", f"(?!不了|权|性){GIST}", "decision:{gist}=yes",
         "decision", alone=True),
    Rule("以后|今后|从现在起|从现在开始", f"请?都?(?=请|给我|用|不要|别|回答|回复|叫我){GIST}",
         "instruction:{gist}=yes", "preference", 0.7, alone=True),
    # These know no subject matter, so they come last.
    Rule("把", "(?P<things>.{1,12}?)给?(?:卖|送人|送走)掉?了", "has:{things}=no", confidence=0.6, event=True),
    Rule("卖了|卖掉", THINGS, "has:{things}=no", confidence=0.6, event=True),
    Rule("退订|取消", f"(?=.*了){THINGS}", "has:{things}=no", confidence=0.7, event=True),
    Rule("退出|停用|弃用", f"(?=.*了){THINGS}", "ended:{things}=no", confidence=0.7, event=True),
    Rule("不再|再也不|不",
         "(?:去|当|做|在|上|开|坐|养|(?=跑步|游泳|健身|骑车))(?P<given_up>.{1,12})了[。！!.]*$",
         "ended:{given_up}=no", confidence=0.7, alone=True),
    Rule("每天|每周|每月",
         r"(?P<figures>.{0,3}?[\d一两三四五六七八九十]{1,2}(?:次|点半?))去?(?P<things>.{1,8})",
         "routine:{figures}:{things}={figures}", confidence=0.7),
    Rule("告别", f"了?{THINGS}", "ended:{things}=no", confidence=0.6, event=True),
    # The thing comes first: 速腾卖掉了, 日语不学了.
    Rule("", "(?P<topic>.{1,8}?)(?:(?<![外买])卖|送人|报废)掉?了", "has:{topic}=no", confidence=0.6,
         event=True),
    Rule("", "(?P<topic>.{1,8}?)(?:那边)?(?:已经)?(?:戒|辞|不[学练养干])掉?了", "ended:{topic}=no",
         confidence=0.6),
    Rule("", "(?P<topic>.{1,6}?)(?:上周|昨天|昨晚|前天|上个月)?(?:去世|(?<=[猫狗])死)了", "died:{topic}=no",
         confidence=0.6, event=True),
    Rule("", f"(?P<topic>.{{1,14}}?){_STANDS} ?(?P<value>.{{1,12}})$", DETAIL, confidence=0.6),
]  # fmt: skip

_FILLER = (
    r"其实|对了|不过|但是|可是|而且|另外|所以|因为|然后|后来|现在|目前|如今|以后(?=再也|不再)|最近|平时|一般|通常|已经|终于"
    r"|总算|刚刚|刚才|刚|一直|还是|还|也|都|又|真的|特别|非常|比较|超级|超|很|挺|正式|最终|最后"
    r"|每天都?(?=[坐骑开走])|昨天|今天|去年|上个?月|这个月|上周末?|以前|之前|原来|曾经|小时候|说错了|打错了"
    r"|更正一下|不对|顺便说一下|请?记住|请|帮我记一下|别忘了|哦|嗯|你好|好的|那就?(?=就|我)|抱歉|不好意思"
    r"|换号[了啦]|换工作[了啦]|搬家[了啦]"
)

CHINESE = Dialect(
    clause_break=Lazy(r"[，；,;](?!\d{3})|[：:](?![\w +])|(?<=[一-鿿]) (?=[一-鿿])"),
    opening=Lazy(
        rf"[\s*•-]{{0,8}}(?:{_FILLER}){{0,5}}(?:(?P<self>我们家?(?!的)|我们|我|咱们"
        rf"|本人)(?:{_FILLER}){{0,5}}|(?P<own>(?=叫我)))?"
    ),
    tidy=str.strip,
    head=lambda predicate: predicate[:1],
    rules=by_head(_RULES, lambda predicate: predicate[:1]),
    cleaners={
        "things": _things,
        "town": _town,
        "title": _title,
        "label": _label,
        "head": _label,
        "gist": _gist,
        "digits": digits,
        "amount": amount,
        "figures": figures,
        "topic": _topic,
        "given_up": _given_up,
        "value": _value,
    },
)
