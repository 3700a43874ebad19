"""The same as `mmfwsrg serve`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['serve', *sys.argv[1:]])
