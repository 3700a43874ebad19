"""The same as `mmfwsrg report`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['report', *sys.argv[1:]])
