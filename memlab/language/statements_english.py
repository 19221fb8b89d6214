"""English statement rules. A rule reads a predicate: the clause less its subject, fillers and adverbs."""

from memlab.language.changes import CHANGED
from memlab.language.date_words import MONTH
from memlab.language.patterns import Lazy
from memlab.language.statement_rules import DETAIL, MEASURE, TOOL_KINDS, Dialect, Rule, by_head
from memlab.language.statement_values import CLEANERS
from memlab.language.voice import PEOPLE

_ADVERB = Lazy(
    r"\b(?:really|just|also|actually|finally|recently|currently|now|still|absolutely|totally|officially"
    r"|definitely|honestly|usually|mostly|mainly|generally|normally|often|truly|completely|already"
    r"|much(?= prefer)|severely|very|super|deathly|highly|kinda|strictly|all-time|absolute|current"
    r"|have always|100%|these days(?= is)) "
)
_PERFECT = Lazy(
    r"^have (?=\w+ed\b|been|quit|given|taken|gone|become|come|left|got (?:married|engaged)"
    r"|sold|chosen|cut|set)"
)
_SHORT_FORMS = {
    "'m": "am",
    "m": "am",
    "'re": "are",
    "'ve": "have",
    "ve": "have",
    "'d": "would",
    "'ll": "will",
}
_PARTED = (
    r"(?:have )?(?:broke up|broken up|split up|(?:are no longer|aren't|are not) together|got divorced)\b"
)

# Word orders that no rule could start on, with the usual order for each. The key is a cheap first test.
_REORDERINGS = [
    (" my fav", Lazy(r"(.{1,60}) (?:is not|isn't|is no longer) my favourite\b.*"), r"no longer favour \1"),
    (" my ", Lazy(r"(.{1,60})(?: is|'s| has become) (my (?:new )?favourite \w+)$"), r"\2 is \1"),
    (" and i ", Lazy(rf"(\w+) and i {_PARTED}"), r"broke up with \1"),
    (" is ", Lazy(r"(\w+(?: \w+)?) is (?:my |our )?(?:new )?home(?: these days)?$"), r"live in \1"),
]


def _tidy(predicate: str) -> str:
    first, _, rest = predicate.strip(" .!").partition(" ")
    first = _SHORT_FORMS.get(first, first)
    predicate = _ADVERB.re.sub("", f"{'am' if first == 'are' else first} {rest} ")
    predicate = (
        predicate.replace("don't ", "do not ").replace("dont ", "do not ").replace("favorite", "favourite")
    )
    predicate = _PERFECT.re.sub("", predicate).replace("have got ", "have ").rstrip()
    predicate = predicate.removeprefix("had to ")
    for cue, pattern, usual in _REORDERINGS:
        if cue in predicate and (match := pattern.re.match(predicate)):
            return match.expand(usual)
    return predicate


def _head(predicate: str) -> str:
    return predicate.partition(" ")[0]


THINGS, TOWN, PLACE, NAME, GIST, TITLE = (
    f"(?P<{cleaner}>.+)" for cleaner in ("things", "town", "place", "name", "gist", "title")
)
_GONE = r"(?=.* any ?more)"
_NEW = r"(?:new )?"
_TO = r"(?: (?:up|down|back|forward|over))?(?: from .{1,30}?)? to"
_BECAME = rf" (?:has been |has |have |was |got |is )?(?:{CHANGED}|went|gone|grown|grew|dropped|set){_TO}"
_IS = rf"(?:{_BECAME}| is going to be| is| are|'s|:)"
_DIET = r"(?P<label>vegan|vegetarian|pescatarian|omnivore)\b(?! \w+ing\b)"
_PETS = (
    "dog|cat|puppy|kitten|hamster|rabbit|parrot|turtle|tortoise|snake|horse|guinea pig|(?:gold)?fish|bird"
    "|lizard"
)
_KIN = "son|daughter|kid|child|children|brother|sister|baby|twin|grandson|granddaughter|niece|nephew"
_PARTNER = "wife|husband|partner|girlfriend|boyfriend|spouse|fianc[eé]e?"
_ONE_PERSON = (
    "manager|boss|supervisor|doctor|gp|dentist|therapist|landlord|landlady|accountant|advis[eo]r|vet"
)
_ONE_AMOUNT = r"salary|rent|height|weight|pb|(?:\w+ ){0,2}(?:budget|size)"
_ONE_VALUE = (
    r"birthday|date of birth|address|time ?zone|blood type|pronouns|major|surname"
    r"|last name|post ?code|zip code|username|hometown|native language|(?:wedding )?anniversary"
    r"|(?:\w+ ){0,2}deadline|(?:passport|membership|employee|student|room|locker|desk|door"
    r"|gate|office) (?:number|id|code)|(?:main|primary|preferred|default"
    r"|go-to) \w+(?<!goal)(?<!concern)(?<!problem)(?<!issue)(?<!question)"
    r"|(?:wedding|start|due) date|(?:licen[cs]e|number) plate|commute"
)
_ONE_NAME = r"editor|browser|shell|gym|bank|(?:\w+ )?provider"
_PHONE = r"(?P<digits>\+?[\d(][\d ().-]{5,20}\d)"
_AGE = (
    r"(?P<digits>[1-9]\d)(?:$| years? old| ?y/?o\b"
    r"| (?:now|today|yesterday|last|this|on \w+day|and(?! a (?:half|bit))|btw|not)\b)"
)
_HABITS = "drink|eat|play|use|practice|practise|study|wear|speak|collect"
_SPORTS = r"(?P<things>smoke|vape|run|swim|cycle|jog|meditate|climb|knit|paint)"
_STOPPED = "quit|gave up on|gave up|given up on|given up|cut out|ditched"
_JOB_VERBS = (
    "work as|am working as|started working as|retrained as|been working as|got a job as|got a new job as"
    "|started a new job as|started as|got promoted to|was promoted to"
)
_DWELLING = "(?:house|home|flat|apartment|place|condo)"
_HANDSET = r"(?P<label>(?:iphone|pixel|(?:samsung )?galaxy|samsung|oneplus|android)(?: \w?\d+)?)"
# Nothing but a time may follow: "I left Acme in May" is an ending, but "I dropped Sam at school" is not.
_THEN = (
    rf"(?:$| (?:last (?!night)|this (?:month|year)|in (?:{MONTH})\b"
    r"|(?:\w+ ){1,2}(?:week|month)s? ago|altogether|for good))"
)
# The phrase is whole: "got fired" and "sold my car", but not "got fired up" or "sold my car seat".
_WHOLE = (
    r"(?=$|\W\W| (?:last|this (?:week|month|year|morning|spring|summer|autumn|fall|winter)|yesterday|today|in"
    r"|on|at|from|to|for|after|as|and|since|again|now|recently|lol|btw|(?:\w+ ){1,3}ago)\b)"
)
_TOOL = "|".join([*TOOL_KINDS, "postgresql"])
_NOT_OS = "(?!linux|windows|macos)"  # What a server runs is not what its owner uses.
_LIKE = "like|love|enjoy|adore"

_HOME_AND_WORK = [
    Rule("live|reside|am living|am based|am located|been living", f" in {TOWN}", "residence={town}"),
    Rule("moved|relocated", rf" (?:house |back |over |here |up |down )?(?:from .{{1,40}}? )?to {TOWN}",
         "residence={town}", event=True),
    Rule("moved|settled", rf" (?:in)?to (?:an?|my|our) (?:\w+ ){{0,2}}{_DWELLING} in {TOWN}",
         "residence={town}", event=True),
    Rule("rent", rf" an? (?:\w+ ){{0,2}}{_DWELLING} in {TOWN}", "residence={town}"),
    Rule("my|our", f" {_NEW}home is in {TOWN}", "residence={town}"),
    Rule("settled", f" in {TOWN}", "residence={town}", event=True),
    Rule("live|am living|am based|moved|relocated", " (?:in|to) (?P<country>.+)", "country={country}"),
    Rule("live", f" (?:in|at|on|near|with|alone) ?{GIST}", "home:{gist}=yes", confidence=0.6),
    Rule("no longer live|am no longer living|am no longer based", f" in {TOWN}", "residence:{town}=no"),
    Rule("do not live", f"{_GONE} in {TOWN}", "residence:{town}=no"),
    Rule("moved", f" (?:out of|away from) {TOWN}", "residence:{town}=no", event=True),
    Rule("lived|used to live", f" in {PLACE}", "residence={place}", past=True),
    Rule("am from|am originally from|come from|grew up in|was born in", f" {PLACE}", "origin:{place}=yes"),
    Rule(_JOB_VERBS, r" (?:an? |the )?(?P<role>.+?) (?:at|for) (?P<place>.+)", "job={role};employer={place}",
         event=True),
    Rule(_JOB_VERBS, r" (?:an? |the )?(?P<role>.+)", "job={role}", event=True),
    Rule("my",
         rf" {_NEW}(?:job|job title|profession|occupation|role) is (?:an? )?(?P<role>(?:\w+ )?\w+(?:er|or"
         r"|ist|ian)|nurs\w+|teaching)$", "job={role}"),
    Rule("am", r" an? (?:[\w-]+ ){0,3}(?:student|undergrad)\b", "student=yes"),
    Rule("am", rf" an? (?P<job>.+?) (?:at|for) {PLACE}", "job={job};employer={place}"),
    Rule("am|became|qualified as", r" an? (?P<job>.+)", "job={job}"),
    Rule("work|am working|been working|am employed", f" (?:at|for|by) {PLACE}", "employer={place}"),
    Rule("work", r" (?:at|for) (?:an?|the) (?!hour|while|bit|few|(?:\w+ )?(?:table|desk|office|moment"
         f"|weekend)){TITLE}", "employer={title}", confidence=0.7),
    Rule("my", f" {_NEW}(?:employer is|job is at) {PLACE}", "employer={place}"),
    Rule("work", r" (?P<gist>remotely|nights|\w+ shifts?|(?:part|full)[- ]time)\b", "work:{gist}=yes",
         confidence=0.7),
    Rule("work", rf" (?:in|on|from) {THINGS}", "work:{things}=yes", confidence=0.6),
    Rule("started|got|took|landed|accepted|have|switched|changed",
         rf" (?:work(?:ing)? (?!with)|(?:an? |my |the )?{_NEW}(?:jobs?|role|position) )(?:at|with|for|to) "
         f"{PLACE}", "employer={place}", event=True),
    Rule("started at|got hired at|got hired by", f" {PLACE}", "employer={place}", event=True),
    Rule("joined", r" (?P<place>\S+(?: \S+)?) as an? (?P<job>.+)", "employer={place};job={job}", event=True),
    Rule("joined", r" (?P<name>(?!the |instagram|facebook|twitter|tiktok|reddit|discord|linkedin|strava"
         r"|tinder|\w*(?:gym|fit|club))\S+)(?:$| (?:last|this|in|on|yesterday|today)\b)",
         "employer={name}", confidence=0.6, event=True),
    Rule("quit|left|lost", f" my job{_WHOLE}", "employer=none", event=True),
    Rule("got|was|been|am", f" (?:laid off|fired|made redundant|unemployed){_WHOLE}", "employer=none",
         event=True),
    Rule("retired|am retired", _WHOLE, "job=retired;employer=none", event=True),
    Rule("no longer work|resigned", f" (?:at|for|from) {PLACE}", "employer:{place}=no", event=True),
    Rule("left", rf" (?:my job at )?(?P<name>\S+(?: \S+)??){_THEN}", "employer:{name}=no", confidence=0.6,
         event=True),
    Rule("do not work", f"{_GONE} (?:at|for) {PLACE}", "employer:{place}=no"),
    Rule("worked|used to work", f" (?:at|for) {PLACE}", "employer={place}", past=True),
    Rule("used to be|used to work as|worked as|was", r" an? (?P<job>.+)", "job={job}", past=True),
    Rule("report to", f" {NAME}", "manager={name}"),
    Rule("have a|got a|finished my|earned my|got my",
         r" (?P<gist>(?:degree|master's|masters|phd|bachelor's|mba)\b.*)", "degree:{gist}=yes", event=True),
    Rule("graduated", f" (?:from|with) {GIST}", "degree:{gist}=yes", event=True),
    Rule("graduated", r"(?:$| today| yesterday| last week)", "student=no", event=True),
    Rule("study at|am studying at|transferred to", f" {NAME}", "school={name}"),
    Rule("teach|sing|coach|volunteer", f" {GIST}", "work:{head} {gist}=yes", confidence=0.7),
    Rule("cycle|walk|drive|bike", r" to (?:work|the office)\b", "commute={head}"),
    Rule("take", r" the (?P<label>bus|train|tram|tube|subway|metro|ferry) to (?:work|the office)\b",
         "commute={label}"),
]  # fmt: skip

_PERSON = [
    Rule("my name|my first name|my full name", rf"{_IS} (?P<first_name>.+)", "name={first_name}",
         confidence=0.95),
    Rule("call me|go by|you can call me|am called|changed my name to", r" (?P<name>(?!\w+day\b|asap).+)",
         "name={name}"),
    Rule("am|turned|my age is", f" {_AGE}", "age={digits}", event=True),
    Rule("my|new",
         rf" {_NEW}(?P<label>work |office |home )?(?:phone |mobile |cell )?(?:number|phone|mobile|cell)"
         rf"(?: btw)?{_IS}? {_PHONE}", "{label}phone={digits}"),
    Rule("reach me|you can reach me|call me|text me", f" (?:at|on) {_PHONE}", "phone={digits}", alone=True),
    Rule("changed my", rf" (?:phone )?number to {_PHONE}", "phone={digits}", event=True),
    Rule("my|new|changed my",
         rf" {_NEW}(?P<label>work |school )?e-?mail(?: address)?(?:{_IS}| to) (?P<label2>\S+@[\w.-]+\w)",
         "{label}email={label2}"),
    Rule("am|got",
         r" (?P<label>married|engaged|divorced|single|widowed|separated)(?:$| to | last | in (?!the|an? )"
         r"| on | again| now| this(?! weekend)| yesterday)", "relationship={label}", event=True),
    Rule("my", rf" {_NEW}(?:{_PARTNER})(?:'s name is| is called| is named| is) (?P<person>.+)",
         "partner={person}"),
    Rule("have", rf" an? (?:{_PARTNER}) (?:named|called) {NAME}", "partner={name}"),
    Rule("am dating|started dating|married", f" {NAME}", "partner={name}", event=True),
    Rule("broke up with|split up with|divorced", f" {NAME}", "partner:{name}=no", event=True),
    Rule("broke up|broken up", r"(?:$| (?:last|this|yesterday|today|(?:\w+ ){1,3}ago)\b)",
         "partner=none;relationship=single", event=True),
    Rule("my|our", rf" {_NEW}(?:main )?(?P<label>{_ONE_PERSON})(?:'s name is| is called| is) (?P<person>.+)",
         "{label}={person}"),
    Rule("my|our", rf" (?P<label>{_PETS}|{_KIN})(?:'s name is| is called| is named) {NAME}",
         "has:{label} {name}=yes"),
    Rule("have|got|adopted|own",
         rf" (?:an?|another) (?:[\w-]+ ){{0,3}}?(?P<label>{_PETS}|{_KIN}) (?:named|called) {NAME}",
         "has:{label} {name}=yes", event=True),
    Rule("have", rf" an? (?P<title>\w+(?: \w+)?) (?:named|called) {NAME}", "has:{title} {name}=yes",
         confidence=0.7),
    Rule("have|own", rf" (?P<amount>\w+) (?P<things>{_PETS}|{_KIN})(?:s|(?<=children))$",
         "has:{things}={amount}"),
    Rule("have|adopted|own",
         rf" (?P<gist>(?:an?|\d|one|two|three|four|five) (?:[\w-]+ ){{0,2}}?(?:{_PETS}|{_KIN})s?)\b",
         "has:{gist}=yes", event=True),
    Rule("my|our|the", rf" (?P<topic>(?:{_PETS})(?: \w+)??) (?:has )?(?:died|passed away)", "has:{topic}=no",
         event=True),
    Rule("am|went|gone|became|become|turned|been", f" (?:an? |strict |fully )*{_DIET}", "diet={label}",
         event=True),
    Rule("am no longer|stopped being|gave up being|quit being", f" (?:an? )?{_DIET}", "diet:{label}=no",
         event=True),
    Rule("am not", f"{_GONE} (?:an? )?{_DIET}", "diet:{label}=no"),
    Rule("eat meat again|started eating meat|am eating meat again|back to eating meat", "",
         "diet=omnivore", event=True),
    Rule("used to be|was", f" (?:an? )?{_DIET}", "diet={label}", past=True),
    Rule("am allergic to|am intolerant to|have an allergy to|developed an allergy to", f" {THINGS}",
         "allergy:{things}=yes", confidence=0.95),
    Rule("have|developed",
         r" an? (?:severe |mild |bad |serious )?(?P<things>.{1,30}?) (?:allergy|intolerance)",
         "allergy:{things}=yes", confidence=0.95),
    Rule("am", r" (?P<things>\w+)[- ]intolerant", "allergy:{things}=yes", confidence=0.95),
    Rule("am not allergic to|am no longer allergic to", f" {THINGS}", "allergy:{things}=no", confidence=0.95),
    Rule("have|am|was diagnosed with|been diagnosed with|got diagnosed with",
         r" (?P<gist>(?:type \d )?diabet\w+|asthma\w*|adhd|epilep\w+|c[o]?eliac|dyslexi\w|arthritis"
         r"|migraines|colou?r.?blind"
         r"|left-handed|deaf|pregnant|autistic|gluten.free|high blood pressure)\b", "health:{gist}=yes",
         confidence=0.9),
    Rule("take|am taking|am on", r" (?P<digits>\d+) ?(?:mg|mcg) (?:of )?(?P<things>\w+)",
         "dose:{things}={digits}"),
    Rule("my", r" (?P<things>\w+) (?:dose )?(?:was |got )?(?:upped|raised|increased|lowered"
         r"|reduced) to (?P<digits>\d+)", "dose:{things}={digits}"),
    Rule("drive|my car is|my new car is", r" an? (?P<title>(?!lot|bit|few|hard|mess).+)", "car={title}"),
    Rule("traded|swapped", r" (?:in )?(?:the|my) (?:old )?car (?:in )?for an? (?P<title>.+)", "car={title}",
         event=True),
    Rule("traded", r" (?:in )?(?:the|my|our) (?P<title>.+?) (?:in )?for an? (?P<title2>.+)",
         "has:{title}=no;has:{title2}=yes", event=True),
    Rule("have|use|got|bought|upgraded to|switched to", rf" (?:an? )?{_NEW}{_HANDSET}"
         r"(?:$| (?:phone|pro|plus|max|mini|ultra|last|this|yesterday|today)\b)",
         "detail:{label}:phone={label}", event=True),
    Rule("sold", f" (?:my|our|the) car{_WHOLE}", "car=none", event=True),
    Rule("my|our", rf" {_NEW}fav(?:ourite|e)? (?P<label>(?!part|thing|memor|moment"
         rf"|one)\w+(?: (?!is\b)\w+){{0,3}}?)(?: is|'s|:| has to be) {TITLE}", "favourite:{label}={title}",
         "preference", 0.9),
    Rule("my|our", r" fav(?:ourite|e)? (?P<gist>\w+(?: \w+){0,3}? (?:is|are) .+)", "favourite:{gist}=yes",
         "preference", 0.7),
    Rule("my|our", rf" fav(?:ourite|e)? (?P<label>\w+) (?:used to be|was) {TITLE}",
         "favourite:{label}={title}", "preference", past=True),
    Rule("earn|make", r" (?=[$£€]|\d+k)(?P<amount>\S+)(?: a year)?$", "salary={amount}"),
    Rule("no longer favour", f" {TITLE}", "favourite:{title}=no", "preference", alone=True),
    Rule("my|our|the", rf" {_NEW}(?P<label>{_ONE_AMOUNT}){_IS} (?!.*\d(?:st|nd|rd|th))(?P<amount>.+)",
         "{label}={amount}"),
    # "My birthday is on Friday" is no new birthday.
    Rule("my|our", rf" (?P<label>birthday|anniversary) is (?!.*\b(?:{MONTH})\b|.*\d[-/.]\d){GIST}",
         "{label}:{gist}=yes", confidence=0.6),
    Rule("my|our|the", rf" {_NEW}(?P<label>{_ONE_VALUE}){_IS} (?=.*\d|.*day\b|\S+/|[abo]+[ +-]){GIST}",
         "{label}={gist}"),
    Rule("my|our", rf" {_NEW}(?P<label>{_ONE_VALUE}|{_ONE_NAME}){_IS} {NAME}", "{label}={name}"),
    Rule("my|our",
         r" (?P<label>(?:\w+ ){0,2}(?:number|code|id|reference|goal|target)) is (?=\D.*\d|to )(?P<gist>.+)",
         "{label}:{gist}=yes", confidence=0.7),
    Rule("was born", r" (?:on|in) (?=.*\d)(?P<gist>.+)", "born:{gist}=yes"),
    Rule("bought|own", r" an? (?:new )?(?P<title>.+)", "has:{title}=yes", confidence=0.6, event=True),
    Rule("sold|no longer have|no longer own|got rid of|gave away|rehomed|rehome|scrapped",
         r" (?:my|our|the|an?) (?P<title>.+)",
         "has:{title}=no", confidence=0.6, event=True),
    Rule("have", r" an? (?P<title>(?:\w+ ){1,2}(?:subscription|membership))\b", "has:{title}=yes",
         confidence=0.7),
    Rule("am", r" (?P<name>[a-z]+)$", "called:{name}=yes", confidence=0.6),
]  # fmt: skip

_TASTES_AND_HABITS = [
    Rule("prefer", r" (?P<things>.+?) (?:over|to|rather than|instead of) (?P<things2>.+)",
         "prefer:{things}=yes;prefer:{things2}=no", "preference"),
    Rule("prefer", r" (?P<label>dark|light) (?:mode|theme)", "theme={label}", "preference"),
    Rule("would rather|would sooner", f" (?=.* than ){GIST}", "prefer:{gist}=yes", "preference", 0.7),
    Rule("am afraid of|am scared of|am terrified of", f" {THINGS}", "fear:{things}=yes", confidence=0.7),
    Rule("wake up|get up", r" at \d", "habit:wake=yes", confidence=0.7),
    Rule("go to bed", r" at \d", "habit:bed=yes", confidence=0.7),
    Rule("prefer", f" {THINGS}", "prefer:{things}=yes", "preference"),
    Rule(f"{_LIKE}|am into|am fond of|am obsessed with|am passionate about|come round to|come around to",
         f" {THINGS}", "like:{things}=yes", "preference", 0.75),
    Rule("am", f" a (?:big |huge )?fan of {THINGS}", "like:{things}=yes", "preference", 0.75),
    Rule("hate|dislike|detest|loathe|can't stand|cannot stand|cant stand|am not into|am not a fan of"
         "|am not a big fan of|gone off|am sick of", f" {THINGS}", "like:{things}=no", "preference", 0.8),
    Rule("do not|no longer", f" (?:{_LIKE}|care for) {THINGS}", "like:{things}=no", "preference", 0.8),
    Rule("used to", f" (?:{_LIKE}) {THINGS}", "like:{things}=yes", "preference", past=True),
    Rule("used to", f" (?:hate|dislike) {THINGS}", "like:{things}=no", "preference", past=True),
    Rule("switched|migrated|moved|changed", r" (?:over )?from (?P<things>.+?) to (?P<things2>.+)",
         "ended:{things}=no;habit:{things2}=yes", event=True),
    Rule("switched|migrated", r" (?:over |back )?to (?P<things>.+?) from (?P<things2>.+)",
         "ended:{things2}=no;habit:{things}=yes", event=True),
    Rule("replaced|swapped|ditched", r" (?P<things>.+?) (?:with|for) (?!good)(?P<things2>.+)",
         "ended:{things}=no;habit:{things2}=yes", confidence=0.6),
    Rule("switched|migrated", f" (?:over |back )?to {THINGS}", "habit:{things}=yes", event=True),
    Rule("use|am using", r" (?P<things>.+?) instead of (?P<things2>.+)",
         "ended:{things2}=no;habit:{things}=yes"),
    Rule("stopped", r" (?P<things>\w+ing\b.*)", "habit:{things}=no", confidence=0.8, event=True),
    Rule("quit", rf" (?P<name>\S+){_THEN}", "ended:{name}=no", confidence=0.8, event=True),
    Rule(_STOPPED, f" {THINGS}", "habit:{things}=no", confidence=0.8, event=True),
    Rule("do not|no longer|never", f" (?:{_HABITS}) {THINGS}", "habit:{things}=no", confidence=0.8),
    Rule("can't", f" (?:eat|drink) {THINGS}", "habit:{things}=no", confidence=0.8),
    Rule("do not|no longer|never", rf" {_SPORTS}(?:$| any ?more| at all)", "habit:{things}=no"),
    Rule("do not|no longer|never", r" drink(?:$| any ?more| at all)", "habit:alcohol=no"),
    Rule("used to", rf" (?:{_HABITS}) {THINGS}", "habit:{things}=yes", past=True),
    Rule("used to", rf" {_SPORTS}\b", "habit:{things}=yes", past=True),
    Rule(f"{_HABITS}|am learning|am using|am studying", f" {THINGS}", "habit:{things}=yes", confidence=0.7),
    Rule("been learning|been using|been playing", f" {THINGS}", "habit:{things}=yes", confidence=0.7,
         alone=True),
    Rule("took up|taken up", f" {THINGS}", "habit:{things}=yes", confidence=0.75, event=True),
    Rule("started|began", r" (?P<things>(?!feel|think|wonder|notic|see)\w+ing\b.*|yoga|pilates|therapy)",
         "habit:{things}=yes", confidence=0.7, event=True),
    Rule("smoke|vape|run|swim|cycle|jog|meditate|climb|knit|paint",
         r"(?:$| (?:every|daily|to work|most|twice|on \w+days|a pack|regularly"
         r"|\w+ (?:times )?a (?:day|week)))", "habit:{head}=yes",
         confidence=0.75),
    Rule("go to|belong to|subscribe to|am a member of|bank with", f" {THINGS}", "habit:{things}=yes",
         confidence=0.7),
    Rule("host|deploy", rf" (?:everything )?(?:on|with) {_NOT_OS}{NAME}", "habit:{name}=yes", confidence=0.7),
    Rule("have|do", rf" (?=.* (?:on \w+days|every \w+day)\b){THINGS}", "habit:{things}=yes", confidence=0.7),
    Rule("the|our", rf" (?:database|db) is (?P<things>{_TOOL})$", "habit:{things}=yes", confidence=0.7,
         alone=True),
    Rule("am on", f" (?P<things>{_TOOL})$", "habit:{things}=yes", confidence=0.7),
    Rule("am in|am on", r" (?:an?|the) (?P<things>(?:\w+ )?(?:choir|band|club|team|league|orchestra))\b",
         "habit:{things}=yes", confidence=0.7),
    Rule("our", rf" \w+ (?:runs on|uses|is built on) {_NOT_OS}{THINGS}", "habit:{things}=yes",
         confidence=0.7),
    Rule("always|never", f" (?=(?:take|order|buy|wake|go|fly|book|cook|work|write|drink|eat|use)\\b){GIST}",
         "{head}:{gist}=yes", "preference", 0.7),
]  # fmt: skip

_DECISIONS = [
    Rule("decided|agreed|chose|chosen|opted|settled on|let's|lets|will|am going with",
         r" (?:to |on |that we'll )?(?:use |go with |switch to "
         rf"|stick with )?(?P<things>(?:{_TOOL})\b.*)", "habit:{things}=yes",
         "decision"),
    Rule("decided|chose|chosen|opted|settled on|agreed to|agreed on|agreed that|am going with|went with"
         "|will go with|will stick with|decision:|final decision:", f" (?!you\\b){GIST}",
         "decision:{gist}=yes", "decision"),
    Rule("let's|lets", f" (?:go with|use|stick with|switch to|settle on|pick) {GIST}", "decision:{gist}=yes",
         "decision", 0.8),
    Rule("always|never|do not|from now on|stop",
         r",? (?:please )?(?=(?:answer|repl|respond|call|include|format|suggest|recommend|us)(?:y|e|ing"
         r"|ying)?\b)"
         f"{GIST}", "instruction:{head} {gist}=yes", "preference", 0.7, alone=True),
    Rule("answer|reply|respond", r" (?:to me )?in (?P<name>\w+) from now on", "reply language={name}",
         "preference", alone=True),
]  # fmt: skip

# These know no subject matter, so they come last.
# The first test spares most clauses the rest. A relative's or a pet's affairs are not the writer's.
_SUBJECT = (
    r"(?!(?:it|that|this|am|you|what|how|they|thanks|wow)\b)"
    rf"(?!(?:\w++ ){{0,2}}(?:{PEOPLE}|{_PETS})s? )(?P<topic>(?:[\w'.-]++ ){{0,3}}?[\w.-]++)"
)
_STANDS = r"(?:'s(?= on | at )| is| are| (?:runs|starts|begins|meets|costs|expires|listens))"
_AS = r"(?: (?:due|set to|written in|hosted on|built with))?"
_WAS = "(?:'s been| has been| have been| was| were| got)"
# "My new ..." anywhere in a clause that is not about the future.
_HAS_NEW = (
    r"(?=.* new )(?!.*\b(?:will|going to|moving|start\w*|wait|before|hop\w+|forward|until|for my)\b)"
    r".{0,60}?\b(?:my|our) new "
)
_ANYTHING = [
    Rule("no longer|am no longer", r" (?P<topic>.+)", "ended:{topic}=no", confidence=0.7),
    Rule("do not|am not", r" (?!home|in |at (?:the|work|home))(?P<topic>.+) any ?more$", "ended:{topic}=no",
         confidence=0.7),
    Rule("moved off|moved away from|migrated off|dropped out of", f" {THINGS}", "ended:{things}=no",
         confidence=0.7, event=True),
    Rule("cancelled|canceled|unsubscribed from", f" {THINGS}", "has:{things}=no", confidence=0.7, event=True),
    Rule("dropped|removed|retired|deleted|uninstalled", rf" (?P<name>\S+){_THEN}", "ended:{name}=no",
         confidence=0.7, event=True),
    Rule(f"{CHANGED}|set|let's change|let's move|let's bump", rf" (?P<topic>.{{1,40}}?){_TO} (?P<value>.+)",
         DETAIL, confidence=0.7, alone=True),
    Rule("am on|am running|upgraded to|downgraded to", r" (?P<topic>[a-z.]+) v?(?P<value>\d[\d.]*)$", DETAIL,
         confidence=0.7),
    Rule("have|own|keep|manage|pay|earn|weigh|work|run|am up to|am down to|scaled up to|scaled down to",
         r" (?=(?:an? \w+ of )?(?P<measure>.+))(?P<topic>.+)", MEASURE,
         confidence=0.6),
    Rule("", rf"{_HAS_NEW}{_DWELLING} in {TOWN}", "residence={town}",
         confidence=0.7),
    Rule("", rf"{_HAS_NEW}job at {PLACE}", "employer={place}", confidence=0.7),
    Rule("", r"(?P<name>\w+) (?:has )?(?:died|passed away)\b(?! laughing)", "died:{name}=no", confidence=0.6,
         event=True),
    # The thing comes first: "the Polo got written off", "Jira has been replaced".
    Rule("", rf"{_SUBJECT}{_WAS} (?:sold(?! to me| as| out)|scrapped|written off|rehomed)\b",
         "has:{topic}=no", confidence=0.6, event=True),
    Rule("", rf"{_SUBJECT}(?:{_WAS} (?:replaced (?:by|with)|retired)\b| days are over)", "ended:{topic}=no",
         confidence=0.6, event=True),
    # Someone else made the change: "the doctor upped my dose to 30".
    Rule("", r"(?!(?:who|nobody|never|almost|nearly) )(?:the |my |our )?\w+ (?:has |have )?"
         rf"(?:{CHANGED}|put) (?=my |our |the |\w+ to)(?P<topic>.{{1,40}}?){_TO} (?P<measure>.+)", MEASURE,
         confidence=0.6),
    Rule("", rf"(?=my |our |the ){_SUBJECT} is (?:called|named) (?P<value>.+)", DETAIL, confidence=0.6),
    Rule("", rf"(?=my |our ){_SUBJECT}(?:{_BECAME}|{_STANDS}){_AS} (?P<value>.+)", DETAIL, confidence=0.6),
    Rule("", rf"{_SUBJECT}(?:{_BECAME}|{_STANDS}){_AS} (?P<measure>\S+(?: \S+){{0,5}})$",
         MEASURE, confidence=0.6),
]  # fmt: skip

_FILLER = (
    r"well|ok|okay|so|and|but|then|also|oh|yeah|yes|yep|no|nope|hi|hey|hello|btw|by the way|fyi|anyway"
    r"|actually|honestly|personally|finally|recently|currently|now|nowadays|these days|lately|just|sorry"
    r"|oops|wait|plus|please|because|since(?= i\b)|as(?= i\b)|(?:it )?turns out|weirdly|sadly|luckily"
    r"|unfortunately|context|background|ps|reminder|news|important|decision"
    r"|update|correction|typo(?: earlier)?|(?:good|big) news|guess what|just so you know"
    r"|for the record|in fact|to be honest|tbh|yesterday|today|originally|(?:last|this) \w+"
    r"|since (?:the|last) \w+|as of \w+|(?:remember|note|keep in mind|don't forget)(?: that)?"
    r"|i (?:meant|mean|(?:just )?reali[sz]ed|forgot to mention|should mention)(?: that)?"
)
_RULES = by_head([*_HOME_AND_WORK, *_PERSON, *_TASTES_AND_HABITS, *_DECISIONS, *_ANYTHING], _head)
_VERBS = "|".join(sorted(_RULES.keys() - {"the", ""}))

ENGLISH = Dialect(
    clause_break=Lazy(
        r"[,;:](?<!\d,(?=\d)) (?![\d+(]|\S+@)| (?:[-–—]+ |(?:but|so|because)\b ?"
        rf"|and (?!i {_PARTED})(?=(?:i|we|my|now|then|also|the \w+(?: \w+)? is|{_VERBS})\b))|—"
    ),
    opening=Lazy(
        rf"[\s*•-]{{0,8}}(?:(?:{_FILLER})(?: (?!longer)|[.!]*$)){{0,5}}"
        r"(?:(?P<self>(?:my \w+ and i|i|we)(?= |'|m |ve ))|(?P<own>(?=[^,]{1,60} my (?:new )?fav"
        r"|\w+(?: \w+)? is home now|my |our |let'?s |call me |you can (?:call|reach) "
        r"|the (?:\w+ ){0,2}(?:deadline|budget) |new )))?"
    ),
    tidy=_tidy,
    head=_head,
    rules=_RULES,
    cleaners=CLEANERS,
)
