"""What an interactive program needs, such as the workbench. It may change between releases."""

from mmfwsrg.errors import UserError
from mmfwsrg.files import locked
from mmfwsrg.structures import Box, Case, CaseReport, Frame, Lesion, Sentence, TrueBox
from mmfwsrg.structures.boxes import iou
from mmfwsrg.structures.reports import ranked
from mmfwsrg.visualization.colours import disease_colours, initials
from mmfwsrg.visualization.pages import page_html
from mmfwsrg.visualization.rendering import templates

from .case_folder import CaseFolder
from .model import InteractiveModel, bare_checkpoint
from .pictures import frame_picture

__all__ = [
    'Box',
    'Case',
    'CaseFolder',
    'CaseReport',
    'Frame',
    'InteractiveModel',
    'Lesion',
    'Sentence',
    'TrueBox',
    'UserError',
    'bare_checkpoint',
    'disease_colours',
    'frame_picture',
    'initials',
    'iou',
    'locked',
    'page_html',
    'ranked',
    'templates',
]
