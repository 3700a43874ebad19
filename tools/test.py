"""The same as `mmfwsrg test`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['test', *sys.argv[1:]])
