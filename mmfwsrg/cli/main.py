"""The `mmfwsrg` command: picks the verb and turns failures into a cause and a remedy."""

import argparse
import errno
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from mmfwsrg import __version__
from mmfwsrg.errors import UserError

VERBS = {
    'demo': 'Train, teach and test on synthetic angiograms.',
    'convert': 'Turn labels, images and reports, or FFA-IR, into a dataset folder.',
    'check': 'Validate a dataset folder and show what the protocol makes of it.',
    'train': 'Train on the seen diseases.',
    'test': 'Add the novel diseases and score the seen, novel and mix settings.',
    'score': "Compute the text metrics of any system's reports.",
    'compare': 'Make tables and a plot of several tested runs.',
    'teach': 'Add diseases to a checkpoint from a few boxed frames.',
    'forget': 'Remove taught diseases from a checkpoint.',
    'info': 'Show what a checkpoint knows, and how well.',
    'report': 'Write reports, with their evidence, for new cases.',
    'serve': 'Open the workbench: draw, teach, correct and export in a browser.',
    'benchmark': 'Measure speed and memory beside stock MMDetection.',
}
MODEL_VERBS = ('demo', 'train', 'test', 'teach', 'forget', 'info', 'report', 'serve', 'benchmark')


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog='mmfwsrg',
        description='Explainable few-shot medical reports. For research; not a medical device.',
    )
    parser.add_argument('--version', action='version', version=__version__)
    verbs = parser.add_subparsers(dest='verb', required=True, metavar='VERB')
    for verb, summary in VERBS.items():
        subparser = verbs.add_parser(verb, help=summary, description=summary)
        if verb in argv[:1]:
            module = import_module(f'mmfwsrg.cli.{verb}')
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser.parse_args(argv)


def explain(error: BaseException) -> str | None:
    """The message for a failure that is no bug of ours."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f'The disk is full ({error}). Earlier files are whole: free space and run again.'
    if isinstance(error, OSError) and error.filename:
        return f'Cannot use {error.filename}: {error.strerror}. Check the path and its permissions.'
    if isinstance(error, KeyError) and ' registry. ' in str(error):  # MMEngine's own parts
        return f'{error.args[0].partition(". ")[0]}. Check its spelling, or pass --import MODULE.'
    out_of_memory = 'out of memory' in str(error) or "can't allocate memory" in str(error)
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and out_of_memory):
        return (
            'Out of memory. Earlier files are whole. Close other jobs, or use --cfg-options to '
            'lower model.extractor.chunk, train_dataloader.batch_size or preprocess.size.'
        )
    return None


def import_the_models() -> None:
    """That makes a million objects which stay. The garbage collector need never look at them."""
    gc.disable()
    sys.set_lazy_imports_filter(is_of_the_compiler)
    sys.set_lazy_imports('all')
    try:
        import_module('mmfwsrg.apis')
    finally:
        sys.set_lazy_imports('normal')
        sys.set_lazy_imports_filter(None)
        gc.freeze()
        gc.enable()


def is_of_the_compiler(importer: str | None, name: str, _: object) -> bool:
    """torchvision imports torch's compiler, and with it Triton, though nothing here compiles."""
    return name.startswith('torch._dynamo') and not str(importer).startswith('torch.')


def main(argv: Sequence[str] | None = None) -> None:
    args = parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')
    # Pillow warns from 89 megapixels on; our own limit decides.
    warnings.filterwarnings('ignore', r'Image size \(\d+ pixels\) exceeds limit')
    try:
        if args.verb in MODEL_VERBS and 'torch' not in sys.modules:
            import_the_models()
        args.run(args)
    except BrokenPipeError:
        sys.exit(1)
    except KeyboardInterrupt:
        remedy = 'Add --resume to continue.' if args.verb == 'train' else 'Run it again to finish.'
        print(f'\nInterrupted. Earlier files are whole. {remedy}', file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f'mmfwsrg {args.verb}: error: {message}')
