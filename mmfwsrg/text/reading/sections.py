"""The headings of a report, and the kind of text that each opens."""

import re
from enum import StrEnum


class Section(StrEnum):
    FINDINGS = 'findings'
    IMPRESSION = 'impression'
    EXAMINATION = 'examination'
    ADVICE = 'advice'
    HISTORY = 'history'
    """History, indication and comparison: all that does not come from today's images."""
    IDENTITY = 'identity'
    SIGNATURE = 'signature'


_STUDY = r'(?:stud(?:y|ies)|exam(?:ination)?s?|films?|imag(?:es|ing)|scans?|reports?|tests?)'
_HEADINGS = {
    Section.HISTORY: rf"""
        (?:(?:clinical|past|medical|family|social|surgical|ocular|relevant|patient|brief)\ ){{0,3}}
        (?:history|hx|indications?)(?:\ of\ (?:the\ )?present\ illness|\ for\ \w+)?
        (?:\ ?(?:/|and|&)\ ?(?:clinical\ )?(?:history|indications?|question))?
        | (?:clinical|referral|referring|provisional|admitting|admission|pre-?op\w*)
          \ (?:info\w*|details|data|notes?|question|diagnosis|context|statement|summary|findings)
        | clinical | hpi | pmhx? | fhx? | reason(?:\ for(?:\ \w+){{1,3}})? | question | background
        | (?:chief\ |presenting\ )?complaints? | presentation | symptoms | medications | allergies
        | (?:comparisons?|correlation|priors?|previous)(?:\ {_STUDY})? | compared?\ (?:to|with)
    """,
    Section.SIGNATURE: r"""
        (?:(?:electronically|digitally)\ |e-)?
        (?:signed|dictated|reported|read|verified|approved|authori[sz]ed|transcribed|interpreted)
        (?:\ (?:by|on))? | signature | (?:(?:reporting|attending|consultant)\ )?radiologist
    """,
    Section.IDENTITY: rf"""
        (?:patient|pt)(?:['’]s)?(?:\ (?:name|id|no|number|details))? | (?:first\ |last\ |sur)?name
        | mrn | id | dob | age | sex | gender | address | (?:tele)?phone | tel | fax | e-?mail | cc
        | (?:{_STUDY}\ |birth\ )?date(?:\ of\ \w+)? | time | ward | room | hospital | institution
        | (?:accession|record|hospital|nhs|account|case|file)(?:\ ?(?:no\.?|number|id|\#))
        | accession | (?:ordered|referred|requested|performed)\ by
        | (?:(?:referring|ordering|requesting|attending)\ )?
          (?:physician|doctor|clinician|provider|consultant|technologist|sonographer|resident)
    """,
    Section.FINDINGS: r'(?:imaging\ )?findings?|report|description|observations?|results?',
    Section.IMPRESSION: r"""
        (?:final\ )?(?:impressions?|conclusions?|diagnos[ie]s|opinion|assessment|summary)
        | comments? | interpretation
    """,
    Section.EXAMINATION: r'exam(?:ination)?|study|procedure|technique|protocol|modality',
    Section.ADVICE: r'recommendations?|plan|advice|follow[-\ ]?up|management',
}
HEADING = re.compile(
    r'(?<![\w-])(?:'
    + '|'.join(f'(?P<{section}>{pattern})' for section, pattern in _HEADINGS.items())
    + r')(?:\(s\))?[*_\]]{0,2}\ ?(?:[:：][*_-]{0,2}|[-–—](?=\ )|$)',
    re.IGNORECASE | re.VERBOSE,
)
_ORNAMENT = re.compile(r'[\W_]{0,6}(?:\d{1,2}[.)] ?)?')


def opening_heading(text: str) -> tuple[Section, int] | None:
    """The section whose heading opens the text, and where the heading ends."""
    ornament = _ORNAMENT.match(text)
    found = HEADING.match(text, ornament.end() if ornament else 0)
    return (Section(str(found.lastgroup)), found.end()) if found else None
