"""The same as `mmfwsrg compare`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['compare', *sys.argv[1:]])
