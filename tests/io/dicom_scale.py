"""Times the scan of a DICOM tree: python tests/io/dicom_scale.py FOLDER STUDIES."""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from data_files import save_study

from mmfwsrg.io.cases import find_cases

if __name__ == '__main__':
    root, studies = Path(sys.argv[1]), int(sys.argv[2])
    frames = [np.zeros((256, 256), np.uint8)] * 3
    for study in range(0 if root.exists() else studies):
        save_study(root / f'PA{study // 2}/ST{study}', study, f'P{study // 2}', frames)
    process = psutil.Process()
    before, memory, start = process.io_counters().read_chars, process.memory_info().rss, time.time()
    count = sum(1 for _ in find_cases(root))
    seconds, read = time.time() - start, process.io_counters().read_chars - before
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory
    size = sum(path.stat().st_size for path in root.rglob('IM*'))
    print(f'{count:,} studies in {seconds:.1f} s and {peak / 1e6:.0f} MB more memory.')
    print(f'Read {read / size:.0%} of {size / 1e6:,.0f} MB.')
