"""Finds the sentences in which a user gives a standing instruction, in English or Chinese.

A rule that is missed may be lost at a cut, while a false find costs a few tokens, so the patterns
lean towards finding. Every gap in them is bounded, which keeps the time linear.
"""

import re
from collections.abc import Iterator

_VERBS = (
    "add|annotate|append|apply|ask|begin|call|capitali[sz]e|check|commit|declare|document|end"
    "|follow|format|give|handle|import|include|indent|lint|log|make|mark|name|pass|pin|place"
    "|prefix|push|put|return|run|save|send|set|sign|sort|start|store|suffix|tell|test|update|use"
    "|wrap|write"
)
# Where an order can begin: at a clause's start, or after words that ask for it.
_ORDER = (
    r"(?:^|[,;:(—–] ?| - |\b(?:and|but|so|also|just|now|then|please|pls|plz|ok|okay|btw|oh|let's"
    r"|lets|you to|(?:can|could|would|will) you|try to) )"
).replace(" ", r"\ ")
_ASKED = re.compile(
    _ORDER
    + rf"""(?:
      use|keep|prefer|favou?r|avoid|stick|stay|follow|treat|assume|preserve|retain|maintain|ignore
    | skip|omit|exclude|limit|restrict|respect|obey|adhere|refrain|default\ to|ensure|quit|cap
    | leave|hold\ off|hands\ off|steer\ clear|go\ easy|wait\ (?:for|until|till)|only|target
    | (?:ask|check\ with|confirm\ with|consult|ping|warn|notify)\ (?:me|us|first|before)
    | (?:reply|respond|answer|speak|talk|write)\ (?:\w+\ ){{0,3}}in\b | call\ me
    | be\ (?:more\ |less\ |very\ )?(?:brief|concise|terse|careful|explicit|consistent|verbose)
    | no\ (?!problem|worries|idea|luck|thanks|wait|such|i\b|it\b|that|this|the\b|you\b|we\b)\w+
        (?!.{{0,60}}\b(?:found|available|errors|detected|given|specified|was|were)\b)
    | (?:{_VERBS})\b.{{0,120}}?\b(?:all|every|each|any|everywhere|everything|before|after|when
        |whenever|unless|until|instead|rather\ than|not|only|first|by\ default|names?|throughout)
    )\b""",
    re.VERBOSE,
)
_CUES = re.compile(
    rf"""\b(?:
    # Prohibitions.
      never|don'?t|do\ not|must|mustn't|shall|shouldn'?t|should\ not|may\ not|under\ no
    | (?:you|we)\ (?:can't|cannot|can\ not)|no\ (?:more|longer|need)|on\ no\ account|avoid
    | stop\ \w+ing|off[-\ ]limits|out\ of\ (?:scope|bounds)|forbid(?:den)?|prohibited|banned
    | not\ (?:be\ )?(?:allowed|permitted|acceptable|an\ option|to\ be|yours|supposed)|disallowed
    | (?:is|are)\ (?:frozen|read[-\ ]only|sacred|deprecated|a\ no[-\ ](?:go|no)|generated)
    | untouched|as[-\ ]is|(?:stays?|remains?)\ (?:as|the\ same|unchanged|in|on|put|under|out)
    | without\ (?:asking|my|checking|telling|changing|touching|breaking|modifying)
    | (?:nothing|nobody|no\ one)\ (?:\w+\ ){{0,4}}(?:may|should|gets?|goes|touches)
    # For all time.
    | always|(?:from\ (?:now|here|today|this\ point))|(?:going|moving)\ forward|henceforth
    | in\ (?:the\ )?future|next\ time|at\ all\ times|(?:every|each|any)\ ?time\ (?:you|we)
    | whenever|for\ the\ rest\ of|until\ (?:i|further)|unless\ (?:i|you|asked|told)|no\ matter
    | (?:before|after)\ (?:each|every|any|you|committing|pushing|merging)|if\ you\ ever
    # Obligations.
    | make\ sure|be\ sure|remember(?:\ to|\ that|\ this|:)|mandatory
    | (?:keep|bear)\ in\ mind|(?:is|are)\ required|(?:has|have|needs)\ to\ (?:be|stay|remain|go)
    | you(?:'ll)?\ (?:should|need\ to|have\ to|ought\ to|are\ to|are\ expected)
    | should\ (?:be|only|all|use|have|go|stay|live|start|end|follow|include|return|match|remain)
    | (?:{_VERBS}|edit|touch|change|modify|work)\ only|only\ (?:ever|if|when|{_VERBS}|edit|touch)
    | at\ most|no\ (?:longer|more)\ than|non-negotiable|(?:goes?|belongs?|lives?)\ (?:in|under)
    | (?:all|every|each)\ (?:\w+\ ){{1,3}}(?:needs?|gets?|goes|go|requires?|should)
    # Wishes.
    | (?:i|we)(?:'d|\ would)?\ (?:\w+\ )?(?:want|like|need|expect|ask|require|urge)\ (?:that\ )?you
    | (?:i|we)(?:'d|\ would)?\ (?:\w+\ )?(?:prefer|rather|hate|dislike|insist|recommend)
    | (?:i|we)\ (?:want|expect|need)\ (?:all|every|no)|preferred|for\ you\ to\ (?:start|use)
    | (?:start|begin|continue|switch\ to)\ using|importan(?:ce\ of\ \w+ing|t\ that\ you)
    # The way things are done here.
    | we(?:'re|'ll|'ve|\ are|\ will)?\ (?:\w+\ )?(?:use|using|follow|standardi[sz]\w+|switch\w*\ to)
    | we\ (?:only|should\ (?:use|keep|stick)|need\ to\ (?:keep|stay|support))
    | (?:this|our)\ (?:repo|project|codebase|team)\ (?:uses|requires|targets|follows)
    | conventions?|(?:our|house|ground|one|new|hard|the)\ (?:rules?|policy)|as\ a\ rule
    )(?!\w)
    | \b(?:when|for|in)\ [^,]{{1,60}},\ (?:please\ )?(?:{_VERBS})\b
    | \bbest\ (?:if\ you|to)\b
    | ^(?:rules?|important|note|constraints?|reminder|requirements?)\W{{0,2}}:
    | \ only\W*$ | ,\ not\ \S+\W*$""",
    re.VERBOSE,
)
_CHINESE = re.compile(
    "不要|不准|不许|不得|不能|不可以?[^能]|不允许|不用|不必|不应|不该|无需|不需要|不希望|不想|不喜欢"
    "|(?<![分区特识类级性告个差辨鉴判派])[别別](?![人的名处])|勿|禁止|禁用|严禁|切忌|切记|避免|杜绝"
    "|必须|务必|一定要|一律|一概|统一|始终|永远|总是要|都要|都得|都用|都应|均需|须|确保|保证|应当"
    "|以后|今后|往后|从现在|从今|接下来都|每次|每当|任何时候|记住|记得|牢记|千万|注意|约定|规定"
    "|只能|只用|只许|只准|只改|只允许|只使用|只修改|只在|仅限|仅使用|保持|保留|维持|沿用|遵循|遵守"
    "|优先|尽量|最好|默认[用使]|请使?用|改用|我希望|我要求|除非|不[动改碰]|不超过|最多|禁区|只读"
    "|用[中英]文|[前后].{0,4}[先要]|先问|我们使?用|而不是"
    "|不許|嚴禁|必須|務必|統一|始終|永遠|以後|記住|記得|千萬|確保|優先|盡量|請使?用"
)
# A cue that only describes or is polite.
_HARMLESS = re.compile(
    r"\b(?:i|they|it|that|which) (?:\w+ )?(?:don'?t|do not|never)\b"
    r"(?! (?:ever )?(?:want|like|need|allow|use))"
    r"|\b(?:don'?t|do not) (?:hesitate|worry|know|be afraid)|never ?mind|\bas always"
    r"|\b(?:is|are|am|was|it's|i'm|we're|there's|that's|i've|has) always"
    r"|\bkeep (?:up|it up|going|an eye|\w+ing)|\bwhenever you (?:need|want|like)"
    r"|\bif you ever (?:need|have|feel)|\byou to (?:know|feel)|\band ensure"
    r"|--\w+[ =](?:always|never)"
    r"|要不要|能不能|可不可以|用不用|需不需要"
)
_REQUEST = re.compile(r"\b(?:can|could|would|will) (?:you|we)\b|please|能不能|可以|可不可以|能否")
_HAN = re.compile("[\u3400-\u9fff]")

# A line of a log, a traceback, a diff or source code.
_PASTED = re.compile(
    r"""\s{0,200}(?:
      \[?\d{2,4}[-/:]\d\d[-/:]\d\d | \[\ *\d+\.\d+\] | \d+\s?[|→\t] | E\ {3} | at\ \S+\ ?\(
    | \[?(?:ERROR|WARN(?:ING)?|INFO|DEBUG|TRACE|FATAL|FAIL(?:ED)?|PASS(?:ED)?)\b
        (?!:?\ (?i:must|should|stays|do\ not|don't|never|always))
    | (?:error|warning|fatal|hint|help|panic|remote)(?:\[\w+\])?: | npm\ (?:ERR|WARN|warn|error)
    | [\w.]{0,80}(?:Error|Exception|Warning): | File\ " | \S{1,200}[:(]\d+[:,](?:\d+|\ )
    | \S{1,200}:\d+\ [A-Z] | /\S{1,200}:\s
    | // | /\* | \#!|\#include | \$\  | >>> | @@ | [+-]\ {2} | \+\S | [{}\]] | ["'][\w-]+["']:
    | (?:def|class|func|fn)\ \w+[(:] | (?:const|let|var)\ \w+\ ?[=:] | from\ \S+\ import\b
    | [\w.\[\]]{1,80}(?:\ ?[-+:]?=\ ?|\()[^\s=)] (?!.*\b(?:must|never|always)\b) .* [^.。]$
    | (?:raise|throw|assert)\ \w+[\ .]?\w*[(=]
    ) | .*(?:[{]|\);|\):|::\S+;)\s*$ | .*(?:\x1b|\r.) | (?:\ {4}|\t)\s*(?![\s\d*+•-])""",
    re.VERBOSE,
)
_FENCED = re.compile(r"^[ \t]*(```|~~~)[^`\n]*\n.*?^[ \t]*\1", re.MULTILINE | re.DOTALL)
_ITEM = re.compile(r"\s*(?:[-*+•]\s|\d+[.)、])")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\betc\.)(?<!^\d\.)(?<!^\d\d\.)\s+"
    r"|(?<=[。！？])"
)
_DECORATION = re.compile(r"""^[\s>#*+•_"“\d.)、-]+|\*\*""")
_WRAPPED_AT = 50
_LONGEST_SENTENCE = 2_000


def rules_in(text: str) -> list[str]:
    """The sentences that give a standing instruction, verbatim and in their order."""
    found: list[str] = []
    listing = False
    for passage in _prose(text):
        # "Never touch these:" is nothing without its list.
        if listing and _ITEM.match(passage):
            found.append(passage.strip())
            continue
        for sentence in filter(None, map(str.strip, _SENTENCE_END.split(passage.strip()))):
            is_rule = _is_rule(sentence)
            listing = is_rule and sentence.rstrip("*").endswith((":", "："))
            if is_rule:
                found.append(sentence)
    return found


def _is_rule(sentence: str) -> bool:
    if len(sentence) > _LONGEST_SENTENCE:
        return False
    plain = " ".join(_DECORATION.sub("", sentence).lower().replace("’", "'").split())
    if plain.endswith(("?", "？")) and not _REQUEST.search(plain):
        return False
    plain = _HARMLESS.sub("…", plain)
    return bool(_CUES.search(plain) or _ASKED.search(plain) or _CHINESE.search(plain))


def _prose(text: str) -> Iterator[str]:
    """The lines that a person may have typed; those of a wrapped paragraph come as one."""
    lines: list[str] = []
    for line in _FENCED.sub("\n", text).split("\n"):
        if 0 < len(lines) < 12 and _continues(lines[-1], line):
            lines.append(line)
            continue
        if lines:
            yield "\n".join(lines)
        lines = [line] if line.strip() and not _PASTED.match(line[:300]) else []
    if lines:
        yield "\n".join(lines)


def _continues(above: str, line: str) -> bool:
    start = line.lstrip()[:1]
    return (
        len(above) >= _WRAPPED_AT
        and above.rstrip()[-1] not in ".!?:。！？："
        and (start.islower() or start == "`" or bool(_HAN.match(start)))
        and not _PASTED.match(line.lstrip()[:300])
    )
