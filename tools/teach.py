"""The same as `mmfwsrg teach`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['teach', *sys.argv[1:]])
