#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Spreads a design over an LFE5U-85F, so that the wires of empty places serve the full ones.

nextpnr packs logic as tightly in an empty part as in a full one, and has no option against that.
So `add` gives a netlist unconnected cells that fill the LUTs of one row in three and the flip-flops
of two, and `remove` takes them out of the placed one.
"""

import argparse
import itertools
import json
from pathlib import Path
from typing import Any

COLUMNS = range(2, 125)
# From row 10 on, every twelfth has RAM blocks or multipliers in place of logic.
ROWS = [row for row in range(2, 94) if row % 12 != 10]
# What is filled of each slice, in three rows that repeat.
PATTERN = [[], ["K0", "K1", "FF0", "FF1"], ["FF0", "FF1"]]
PREFIX = "spacer "


def spacers() -> dict[str, Any]:
    cells = {}
    for column, row, letter in itertools.product(COLUMNS, ROWS, "ABCD"):
        for site in PATTERN[row % len(PATTERN)]:
            place = f"X{column}/Y{row}/SLICE{letter}.{site}"
            cells[PREFIX + place] = {
                "type": "LUT4" if site.startswith("K") else "TRELLIS_FF",
                "parameters": {},
                "attributes": {"BEL": place},
                "port_directions": {},
                "connections": {},
            }
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["add", "remove"])
    parser.add_argument("source", type=Path)
    parser.add_argument("result", type=Path)
    arguments = parser.parse_args()

    netlist = json.loads(arguments.source.read_text())
    (top,) = (module for module in netlist["modules"].values() if "top" in module["attributes"])
    if arguments.action == "add":
        top["cells"] |= spacers()
    else:
        top["cells"] = {name: cell for name, cell in top["cells"].items() if PREFIX not in name}
    arguments.result.write_text(json.dumps(netlist))


if __name__ == "__main__":
    main()
