import sys

from edgeaq.cli import main

sys.exit(main())
