"""Times `report` on an archive: python tests/cli/archive_scale.py CHECKPOINT FRAMES DIR 10000

Each case is a link to one of the JPEG files under FRAMES. Further words go to `report`.
"""

import subprocess
import sys
import time
from pathlib import Path

import psutil


def main(checkpoint, frames, folder, count, *flags):
    originals, folder, count = (
        sorted(Path(frames).resolve().rglob('*.jpg')),
        Path(folder),
        int(count),
    )
    (folder / 'cases').mkdir(parents=True)
    for number in range(count):
        (folder / f'cases/{number}.jpg').symlink_to(originals[number % len(originals)])
    words = ['report', checkpoint, folder / 'cases', '--each', '--out', folder / 'out', *flags]
    start, sizes = time.perf_counter(), []
    with psutil.Popen([sys.executable, '-m', 'mmfwsrg', *words], stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            sizes.append(run.memory_info().rss / 2**30)
            time.sleep(0.5)
    quarters = [max(sizes[len(sizes) * n // 4 : len(sizes) * (n + 1) // 4]) for n in range(4)]
    print(
        f'{time.perf_counter() - start:.0f} s. GiB in each quarter:',
        *(f'{x:.2f}' for x in quarters),
    )


if __name__ == '__main__':
    main(*sys.argv[1:])
