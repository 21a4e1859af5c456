#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""usage: check_frames.py FILE COUNT

Reads the output of `riptide-stream receive` as the manual describes it. Each of the pattern
source's first COUNT frames must be either in its place in FILE, or listed in FILE.missing.
"""

import struct
import sys
from pathlib import Path

data = Path(sys.argv[1]).read_bytes()
listing = Path(sys.argv[1] + ".missing")
missing: list[int] = []
for line in listing.read_text().splitlines() if listing.exists() else []:
    first, last, cause = line.split()
    assert cause in ("lost", "broken"), line
    missing += range(int(first), int(last) + 1)
assert missing == sorted(set(missing) & set(range(int(sys.argv[2])))), missing

offset = 0
for number in sorted(set(range(int(sys.argv[2]))) - set(missing)):
    length, word = struct.unpack_from("<II", data, offset)
    assert word == (number + 1) * 0x9E3779B1 % 2**32, f"frame {number} is not in its place"
    offset += 4 + length
assert offset == len(data), "the file has more frames"
