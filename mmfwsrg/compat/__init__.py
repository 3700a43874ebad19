"""The only place that knows the quirks of mmcv 2.1, mmengine 0.10 and mmdet 3.3.

Importing it makes mmdet importable on mmcv-lite, which needs no compiler.
"""

import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace

import torchvision
from torch import Tensor

from mmfwsrg.errors import UserError

warnings.filterwarnings('ignore', module=r'(mmcv|mmdet|mmengine)(\.|$)')
warnings.filterwarnings('ignore', 'invalid escape sequence', SyntaxWarning)
warnings.filterwarnings('ignore', message=r'`torch\.jit\.\w+` is deprecated')
warnings.filterwarnings('ignore', message='`TorchScript` support for functional optimizers')

try:
    import mmcv
    from mmengine.utils.dl_utils import misc
except ImportError as error:
    raise UserError(
        f'mmcv cannot be imported ({error}). If OpenCV lacks a system library such as libGL, run: '
        'pip uninstall -y opencv-python && pip install --force-reinstall opencv-python-headless'
    ) from error


class MissingOps(ModuleType):
    """Stands in for mmcv's compiled extension. NMS goes to torchvision; the rest say so."""

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        return torchvision.ops.nms(boxes.float(), scores.float(), iou_threshold)

    def __getattr__(self, name: str) -> Callable[..., None]:
        if name.startswith('__'):
            raise AttributeError(name)

        def refuse(*args: object, **kwargs: object) -> None:
            raise UserError(
                f'The operator {name} needs the compiled mmcv {mmcv.__version__}. '
                'Install that in place of mmcv-lite, or choose a part that does without it.'
            )

        return refuse


if find_spec('mmcv._ext') is None:
    sys.modules['mmcv._ext'] = MissingOps('mmcv._ext')
    sys.modules['mmcv._ext'].__spec__ = ModuleSpec('mmcv._ext', None)

# It looks for the extension with pkgutil.find_loader, which Python no longer has.
misc.pkgutil = SimpleNamespace(find_loader=lambda name: getattr(find_spec(name), 'loader', None))
