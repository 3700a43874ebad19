"""Closed classes of English words, in lower case. No site's own terms are among them."""

import re

from .tokenizer import word_set

ARTICLES = word_set('a an the')
PLACE_PREPOSITIONS = word_set(
    'in at of on within along near around above below behind beneath between over under beside'
)
PREPOSITIONS = PLACE_PREPOSITIONS | word_set(
    'with without to from into onto upon by for as through across towards toward against'
)
JOINTS = word_set('and or nor & / but')
COPULAS = word_set('is are was were be been being has have had')
REPORTING = word_set(
    """seen noted observed identified present found detected demonstrated visualized visualised
    visible evident appreciated noticed shown show shows showed showing reveals reveal demonstrates
    involves involve involving affects affecting located situated appears appear"""
)
FILLERS = word_set(
    """there this these that which it its also again still no not any neither evidence sign signs
    feature features finding findings significant significantly definite obvious appearance
    consistent compatible impression diagnosis conclusion opinion more mainly"""
)
GRAMMAR = ARTICLES | PREPOSITIONS | JOINTS | COPULAS | REPORTING | FILLERS
"""Words that claim nothing by themselves."""

EXAMINATIONS = word_set(
    """mri mr ct us usg ultrasound ultrasonography sonography sonogram x-ray x-rays xray radiograph
    radiographs radiography mammogram mammography angiogram angiography ffa oct pet scan photograph
    photography endoscopy dermoscopy view views projection projections exam examination study
    technique procedure"""
)
ORIENTATIONS = word_set(
    """left right bilateral both od os upper lower superior inferior anterior posterior frontal
    lateral oblique pa ap axial sagittal coronal supine erect portable contrast"""
)
ABBREVIATIONS = {'lt': 'left', 'rt': 'right'}
LESION_NOUNS = word_set(
    'lesion lesions mass masses nodule nodules opacity opacities focus foci tumor tumour'
)
SIZES = word_set(
    """small large tiny huge big medium medium-sized moderate-sized small-sized large-sized massive
    minute giant bulky sizeable sizable subcentimeter subcentimetre"""
)
NUMBERS = ('one', 'two', 'three', 'four', 'five', 'six', 'seven', 'eight', 'nine', 'ten')
ROMAN_NUMBERS = word_set('i ii iii iv v vi')
COUNTS = frozenset(NUMBERS) | word_set(
    'single solitary several multiple many few numerous innumerable multilevel multifocal all'
)
GRADES = word_set(
    """mild mildly moderate moderately severe severely marked markedly minimal slight slightly
    advanced grade stage category type benign malignant malignancy aggressive suspicious low-grade
    high-grade proliferative nonproliferative non-proliferative"""
)
ADVICE = re.compile(
    r'recommend|advis|advic|suggest|correlat|biops|follow|refer|should|need|please|consult|urgent'
    r'|routine|screening|treat|repeat|warrant|further'
)
TIME = re.compile(
    r'(?:late|later|early|earlier|delayed|phases?|time|frames?|grows?|growing|spreads?|spreading'
    r'|enlarg(?:es|ing)|expand(?:s|ing)?|increas(?:es|ing)|decreas(?:es|ing)|shrink\w*|brighten\w*'
    r'|darken\w*|fad(?:e|es|ing)|blur(?:s|ring)?|stays?|remains?|keeps?|persist(?:s|ing)|wash-?(?:out|in)'
    r'|gradual\w*|progress\w*|filling|fills?|transit)$'
)
PAST = word_set(
    """previous previously prior former formerly new newly old stable unchanged interval compared
    comparison since again persistent resolved recurrent residual postoperative known"""
)
KNOWN = (
    GRAMMAR | EXAMINATIONS | ORIENTATIONS | LESION_NOUNS | SIZES | COUNTS | GRADES | PAST
) | word_set('normal unremarkable negative none nil yes absent clear lt rt report')
