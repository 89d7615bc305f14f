"""`hartm train` under spark-submit, with the same arguments."""

import sys

from hartm_spark import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
