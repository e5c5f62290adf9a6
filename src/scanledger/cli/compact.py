"""`scanledger compact`."""

import math
import sys

from scanledger.local.installation import joined


def run() -> int:
    with joined(migrate=True):
        from scanledger.erasure import space  # Needs Django to be set up.

        left = space.wipe(most_bytes=math.inf)
    if left:
        advice = "Stop Scanledger, and run it again as a superuser of PostgreSQL."
        print(f"These were not rewritten: {', '.join(left)}. {advice}", file=sys.stderr)
        return 1
    print("Every table was rewritten, and the write-ahead log was begun afresh.")
    return 0
