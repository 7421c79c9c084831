import sys

from inplace_lens.cli.main import main

sys.exit(main())
