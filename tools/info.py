"""The same as `mmfwsrg info`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['info', *sys.argv[1:]])
