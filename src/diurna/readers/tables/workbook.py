"""The sheets of an .xlsx workbook, as rows of text."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date, time

from python_calamine import CalamineWorkbook, CellError

from diurna.core.errors import DiurnaError
from diurna.readers.limits import refuse_above, unpacking_allowance
from diurna.readers.source import Source
from diurna.readers.tables.numbers import EITHER_WAY
from diurna.readers.tables.table import MAX_TABLE_BYTES, MAX_TABLE_CELLS

# The address of a cell that has content. Cells that are only formatted close their tag at once.
CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)([0-9]+)["'][^<>]{0,200}(?<!/)>""")


def workbook_sheets(source: Source) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sheet's name, and its rows from cell A1 on, so that they keep their numbers."""
    data = source.read_bytes()
    try:
        _check_extent(data, source.name)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in workbook.sheet_names:
            cells = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            yield name, [[_cell_text(cell) for cell in row] for row in cells]
    except DiurnaError:
        raise
    except Exception as error:  # The zip, its compression and its XML each fail in their own ways.
        raise DiurnaError(f"{source.name} is not a readable .xlsx workbook ({error}). Save it again.") from None


def _check_extent(data: bytes, name: str) -> None:
    """Calamine fills the whole rectangle around a sheet's cells, so one cell in a far corner could take gigabytes."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
        refuse_above(unpacked, min(MAX_TABLE_BYTES, unpacking_allowance(len(data))), "bytes when unpacked", name)
        for part in archive.infolist():
            with archive.open(part) as stream:
                xml = stream.read(part.file_size + 1)
            columns, rows = {b""}, {b"0"}
            for match in CELL_ADDRESS.finditer(xml):
                columns.add(match[1])
                rows.add(match[2])
            last_row, last_letters = max(map(int, rows)), max(columns, key=lambda letters: (len(letters), letters))
            width = sum((letter - 64) * 26**place for place, letter in enumerate(last_letters.upper()[:9][::-1]))
            if last_row * width > MAX_TABLE_CELLS:
                raise DiurnaError(
                    f"{name} has a sheet that reaches to cell {last_letters[:9].decode()}{last_row}, and the limit is "
                    f"{MAX_TABLE_CELLS:,} cells. Clear whatever lies outside the table, or save the table as CSV."
                )


def _cell_text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float):
        text = str(int(cell) if cell.is_integer() else cell)
        return text + "0" if re.match(EITHER_WAY, text) else text  # A true 1.234 is never a thousand.
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
