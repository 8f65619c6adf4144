"""Follows one request through Apache."""

import os
import sys

from harness import EXAMPLES
from harness.apache import PAGE, Apache, serve
from harness.process import Failure, Result
from harness.tracer import Fathom

SCRIPT = EXAMPLES / "apache-flow.d"


def follow_request(fathom: Fathom, apache: Apache) -> Result:
    tracer = fathom.start("-s", SCRIPT, "-p", apache.pid)
    served = apache.fetch()
    result = tracer.stop()
    if result.status != 0:
        raise tracer.failure(f"ended with status {result.status}")
    if served != PAGE or apache.fetch() != PAGE:
        raise Failure("Apache served the wrong page")
    return result


def main() -> None:
    with serve() as apache, Fathom() as fathom:
        print(f"$ fathom -s {os.path.relpath(SCRIPT)} -p {apache.pid}", file=sys.stderr)
        result = follow_request(fathom, apache)
    sys.stderr.write(result.stderr)
    print(result.stdout, end="", flush=True)
    calls = result.stdout.count("-> ")
    print(f"Apache made {calls} calls for that request, and served another afterwards.", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"demo: {failure}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
