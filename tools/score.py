"""The same as `mmfwsrg score`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['score', *sys.argv[1:]])
