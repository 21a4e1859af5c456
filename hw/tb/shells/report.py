# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""usage: report.py BENCH RESULTS

Prints a line for each test in cocotb's results, and fails unless there are some and none failed.
"""

import sys
from xml.etree import ElementTree

cases = list(ElementTree.parse(sys.argv[2]).iter("testcase"))
failures = [case for case in cases if case.find("failure") is not None]
for case in cases:
    verdict = "not ok" if case in failures else "ok" if case.find("skipped") is None else "skip"
    print(f"{verdict} - {sys.argv[1]}: {case.get('name')}")
sys.exit(bool(failures) or not cases)
