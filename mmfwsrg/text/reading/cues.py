"""The words that deny, doubt or date a finding, as patterns over tokens parted by single spaces.

The kinds of cue are those of NegEx and ConText (Chapman et al.): one that reaches forward, one
that reaches back, one that only looks like a cue, and the words at which a reach ends.
"""

import re

NAME = 'NAME'
"""Stands for each token of a disease's name, so that the name's own words are no cues."""


def phrases(pattern: str) -> re.Pattern[str]:
    """Matches whole tokens."""
    return re.compile(rf'(?<!\S)(?:{pattern})(?!\S)')


_END = r'(?= [,;.)]| ?$)'
_NO_NOUN_FOLLOWS = r'(?= (?:in|on|from|at|by|here|today|[,;.)]|and|or)(?!\S)| ?$)'
_SEEN = (
    'seen|present|observed|found|noted|detected|identified|shown|demonstrated|visuali[sz]ed'
    '|appreciated|elicited|palpated|heard|confirmed|reported|depicted|noticed|encountered'
    f'|(?:visible|evident|apparent|obvious|palpable|appreciable|detectable){_NO_NOUN_FOLLOWS}'
)
_BE = 'is|are|was|were|be|been'
_NOT = r"not|cannot|\w+n't"
_ADVERBS = r'(?:(?:be|been|yet|now|since|again|also|well|\w+ly) ){0,3}'
_GONE = 'resolved|disappeared|cleared|subsided|removed|resected|excised'
_CHANGE = 'changed?|changes|increased?|decreased?|growth|progression|improvement|worsening|relief'
_SUCH = '(?:significant|substantial|appreciable|definite|interval|further|gross|real|major|much)'
_PARTLY = r'partly|partial(?:ly)?|nearly|near(?:-| )complete(?:ly)?|almost|incomplete(?:ly)?|some'
_ANSWER_NO = (
    rf'(?:no|none|nil|nad|negative|neg(?: \.)?|absent|false|0|no evidence|- ve)(?: (?:{_SEEN}))?'
)
_SIGN = r'[(\[] (?:{}) [)\]]'
_MINUS, _PLUS = _SIGN.format('-|- ve|no|neg|negative|absent'), _SIGN.format(r'\+(?: \+)*|\+ ve|yes')
_RELATIVE = (
    'mother|father|sister|brother|parents?|siblings?|son|daughter|aunt|uncle|cousin|mom|dad'
    '|grand(?:mother|father|parents?)|family|relatives?'
)
_CONTENT_WORD = (
    rf'(?!(?:{_BE}|{_SEEN}|{_NOT}|has|have|had|no|to|or|and|of|in|with|without|that|such|including'
    r'|suggest\w*|suspicious|concerning|consistent|compatible|indicat\w+|may|could|absent'
    r'|following|setting|presence|form|context|history)(?!\S))\w\S*'
)

_KINDS = {
    'doubt_behind': (
        rf'(?:{_NOT}) {_ADVERBS}(?:excluded|ruled out|excludable)'
        rf'|(?:{_BE}|remains?|seems?|appears?) {_ADVERBS}(?:(?:less|more|most|a) )?'
        r'(?:suspected|possible|possibility|probable|(?:un)?likely|questioned|questionable|doubtful'
        rf'|considered|favou?red|suggested|consideration|uncertain|equivocal){_NO_NOUN_FOLLOWS}'
        rf'|(?:may|might|could) {_ADVERBS}(?:{_SEEN})|(?:suspected|(?:un)?likely|possible){_END}'
        rf'|[:-] (?:possibly|equivocal|uncertain|maybe){_END}|\?{_END}'
    ),
    'doubt_ahead_despite_not': (
        rf'(?:{_NOT}|difficult to|unable to) {_ADVERBS}(?:exclude|rule out|r / o)'
        r'|not (?:certain|sure|clear) (?:if|whether)'
    ),
    'false': (
        rf'(?:no|not|without) (?:{_SUCH} ){{0,3}}(?:{_CHANGE})'
        rf'(?: (?:in|of|to)|{_END}| (?=since|from))'
        rf'|(?:{_NOT}) {_ADVERBS}(?:{_GONE}|only|necessarily)|no doubt|without (?:a )?doubt'
        rf'|(?:{_PARTLY}|no|without) (?:\w+ly |interval )?(?:{_GONE}|resolution of)'
        r'|(?:with (?:and|or|/) )?(?:without|w / o|no) (?:(?:iv|intravenous|oral) )?'
        r'(?:contrast|gadolinium)(?! (?:enhanc|extravas|leak|uptake|NAME))'
        r'|without difficulty|gram negative|(?:prior|previous) (?:to|stud\w+|exam\w*|film|scan)'
        r'|previously (?:seen|noted|described|identified|demonstrated|reported|visuali[sz]ed)'
        r'|(?:evidence of|sequelae? of|signs? of|with|from|to) (?:an? )?(?:prior|previous|remote)'
        rf'|(?:{_BE}) (?:again|still)|{_PLUS}'
    ),
    'denial_behind': (
        rf'(?:{_NOT}|never|no longer) {_ADVERBS}(?:{_SEEN})(?! (?:any|an?|NAME)(?!\S))'
        rf'|(?:{_BE}|remains?) {_ADVERBS}(?:absent|denied|lacking|negative(?! for))'
        rf'|(?:absent|negative|denied|none|- ve){_NO_NOUN_FOLLOWS}|[:=?-] {_ANSWER_NO}{_END}'
        rf'|(?<=NAME )(?:no|free|neg|-){_END}|(?<=\S ){_MINUS}'
        r'|(?:ruled out|excluded)(?! (?:for|an?|any|NAME)(?!\S))'
    ),
    'past_behind': (
        rf'(?:has|have|had|{_BE}) {_ADVERBS}(?:{_GONE})|(?:{_GONE}){_NO_NOUN_FOLLOWS}'
        rf'|in the past|(?:years?|months?) ago|in (?:\w+ )?(?:{_RELATIVE})'
        r'|(?:to|should|must) be (?:ruled out|excluded)'
    ),
    'denial_ahead': (
        rf'no|{_NOT}|without|w / o|neither|nor|never|absent|absence of|none of|lack of|lacks?'
        r'|(?:negative|neg(?: \.)?|- ve|unremarkable) for|negative'
        r'|(?:free|clear|devoid) (?:of|from)'
        r'|den(?:y|ies|ied|ying)|fail(?:s|ed)? to (?:show|reveal|demonstrate|identify|detect)'
        rf'|(?:rules|ruled) (?:\w+ )?out(?: for)?|exclude[sd]|rather than|nothing|nil|{_MINUS}'
    ),
    'past_ahead': (
        rf'history of|history (?:is )?(?:significant|positive|notable) for|hx(?: \.)?|h / o'
        rf"|(?:past medical|family) history|(?:{_RELATIVE})(?:'s| (?:has|had|with|died|was))"
        r'|status post|s / p|(?:prior|previous|former|remote|past)(?=(?: \S+)? NAME)|treated for'
        rf'|{_GONE}|(?:resolution|disappearance|removal|resection|excision|clearing) of'
        r'|rule(?: |-)out|r / o|(?:to|please) exclude|(?:evaluat|assess|screen|check|look)\w* for'
        r'|eval(?: \.)? for|(?:evaluation|assessment|work-?up) (?:of|for)(?! the)|risk (?:of|for)'
        r'|(?:referred|return|watch|monitor|call) for|to (?:prevent|evaluate|assess)|if|in case of'
        r'|^(?:is|are) there'
    ),
    'doubt_ahead': (
        r'possibl[ey]|possibility of|probabl[ey]|(?:un)?likely|perhaps|maybe|presum\w+|equivocal'
        r'|may|might|could|questionabl[ey]|question of|query|doubtful|\?|suspect(?:ed)?|borderline'
        r'|(?:suspicio(?:us|n)|concern(?:ing)?|worrisome) (?:for|of)|suggest(?:s|ing|ive|ion)?'
        r'|differential|ddx|consider(?:ations?)?|favou?r(?:s|ing)?|whether'
    ),
    'either': r'versus|vs\.?',
    # "No sign of the cyst" is about the cyst, but "no leakage from the cyst" takes it for granted.
    'transparent': (
        r'(?:evidence|signs?|features?|findings?|trace|recurrence|visuali[sz]ation|any|presence'
        r'|suggestion|indication|demonstration|appearance) (?:of|for)'
    ),
    'granted': (
        r'(?:from|for|in|within|inside|around|of|at|on|near|into|beside'
        r'|(?:adjacent|next|related) to)'
        rf' (?:the|this|these|his|her|its|known)(?: {_CONTENT_WORD}){{1,4}}'
    ),
    'opening': r'[(\[]',
    'closing': r'[)\]]',
    'accompanied': 'with',
}
CUE = phrases('|'.join(f'(?P<{kind}>{pattern})' for kind, pattern in _KINDS.items()))

_GOES_ON = 'for|of|denies|following|out|no|negative|negatives|including|include|includes'
JOINT = phrases(
    rf'(?P<kept>(?:{_GOES_ON}) :|: (?:{_ANSWER_NO}|possibly|equivocal|uncertain|maybe){_END}'
    rf'|: (?=not )\S+|(?:neg|pos|hx|eval|lt|rt) \.|with (?:and|or) without|\? {_ANSWER_NO}{_END})'
    r'|(?P<stop>[.!;:]|but|however|although|though|whereas|while|which|who|except|yet(?! \w+ed)'
    r'|(?:apart|aside) from|other than|besides|given|despite|because|nevertheless'
    r'|otherwise(?= NAME)'
    r'|(?:secondary|due|owing) to|(?:cause|source|etiology|aetiology|reason|explanation) (?:of|for)'
    r'|to (?:explain|account for)|(?<!not )(?:presents|presented|presenting|admitted) (?:with|for)'
    r'|now (?:with|has|shows)|(?<!not )positive for'
    r'|with (?=(?:stable|persistent|unchanged|mild|moderate|minimal|some)(?!\S))\S+)'
    r'|(?P<or>(?:, )?(?:and / or|or|nor))|(?P<and>(?:, )?(?:and|&))|(?P<comma>,)'
)
VERB = phrases(
    rf'{_BE}|{_SEEN}|absent|has|have|had|shows?|showed|appears?|appeared|remains?|persists?'
    r'|reveals?|revealed|demonstrates?'
)
PREDICATE_END = phrases(
    rf'(?:{_SEEN}|absent|excluded|ruled out|{_GONE}|[:=?-] (?:{_ANSWER_NO}|yes)|{_MINUS}|{_PLUS})'
    rf'(?!(?: \S+){{0,6}} NAME)'
)
OPENER = phrases(
    'there|it|this|these|he|she|they|we|i|(?:the )?patient|with|only|just|also|then|now|still'
    '|showing|suggesting|indicating|representing|likely|probably|possibly|consistent|compatible'
    '|suggestive|accompanied|has|had|is|was|does|did|reports|complain(?:s|ing)|admits|endorses|notes|states'
    rf'|continues|developed|\+|positive|{_PLUS}'
)
DESCRIBED = phrases(
    r'an?|the|some|several|multiple|many|few|scattered|one|two|three|\d+|stable|persistent|unchanged'
    '|mild|moderate|severe|marked|minimal|slight|small|large|extensive|known|chronic|old|normal'
)
STATE = phrases(rf'(?:is|are|remains?|appears?) (?!{_ADVERBS}(?:{_SEEN}|absent|{_NOT})(?!\S))\w+')
"""What is said to be stable or enlarged exists."""
SUMMARY = phrases(r'acute (?:\w+ )?(?:distress|findings?|disease|abnormalit(?:y|ies)|process)$')
PLACE = phrases('in|at|on|near|around')
