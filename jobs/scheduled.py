"""`hartm scheduled` under spark-submit: the steps of hartm_dag.py that have no command of their own."""

import sys

from hartm_spark import main

if __name__ == "__main__":
    main(["scheduled", *sys.argv[1:]])
