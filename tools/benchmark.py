"""The same as `mmfwsrg benchmark`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['benchmark', *sys.argv[1:]])
