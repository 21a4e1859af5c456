# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The hardware interface, read from the page of the manual that is generated from `rust/abi`."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[3] / "Documentation/hardware-layouts.md"


class Declaration:
    """One table. Its attributes are its codes, its flags' masks, or its fields' offsets."""

    def __init__(self, text):
        rows = re.findall(r"^\| (\w+) \| `(\w+)`", text, re.MULTILINE)
        is_flags = "| bit |" in text
        self.values = {name: 1 << int(value) if is_flags else int(value, 0) for value, name in rows}
        if size := re.search(r"^(\d+) bytes\.$", text, re.MULTILINE):
            self.size = int(size[1])
            ends = [*list(self.values.values())[1:], self.size]
            places = zip(self.values.items(), ends, strict=True)
            self.fields = {name: slice(start, end) for (name, start), end in places}

    def __getattr__(self, name):
        return self.values[name]

    def pack(self, **fields):
        packed = bytearray(self.size)
        for name, value in fields.items():
            place = self.fields[name]
            size = place.stop - place.start
            packed[place] = value.to_bytes(size, "little") if isinstance(value, int) else value
        assert len(packed) == self.size
        return bytes(packed)

    def unpack(self, packed):
        return {name: int.from_bytes(packed[at], "little") for name, at in self.fields.items()}


class Abi:
    def __init__(self):
        for section in PAGE.read_text().split("\n### ")[1:]:
            setattr(self, section.split()[0], Declaration(section))


abi = Abi()
