"""The same as `mmfwsrg demo`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['demo', *sys.argv[1:]])
