"""The same as `mmfwsrg train`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['train', *sys.argv[1:]])
