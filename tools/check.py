"""The same as `mmfwsrg check`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['check', *sys.argv[1:]])
