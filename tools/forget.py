"""The same as `mmfwsrg forget`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['forget', *sys.argv[1:]])
