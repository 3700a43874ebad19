"""The same as `mmfwsrg convert`."""

import sys

from mmfwsrg.cli.main import main

if __name__ == '__main__':
    main(['convert', *sys.argv[1:]])
