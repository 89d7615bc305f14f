"""`hartm forget` under spark-submit, with the same arguments."""

import sys

from hartm_spark import main

if __name__ == "__main__":
    main(["forget", *sys.argv[1:]])
