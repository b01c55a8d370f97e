"""The notes on how a table was read, for a report, which is sent to others and holds no cell.

The terminal keeps each note's example, which is what its reader needs to mend the file.
"""

import re

# Each note that quotes a cell, and what stands in its place. A cell may hold quotation marks.
_EXAMPLES = (
    (
        r'treated as missing: ".*" in row ([\d,]*\d)(, and others)?\.$',
        r"treated as missing, from row \1.",
    ),
    (r'is ambiguous: ".*" could have', "is ambiguous: its cells could have"),
    (r"separator\. It is read as [^;]*;", "separator. A guess was made;"),
    (r'dates, so ".*" is ambiguous', "dates, so some are ambiguous"),
)


def without_cells(note: str) -> str:
    for example, replacement in _EXAMPLES:
        note = re.sub(example, replacement, note)
    return note
