"""The one sheet of a workbook that has the columns."""

import io
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from analysis.errors import InputError, unknown
from analysis.tables.grids import MAX_TITLE_ROWS, Grid, Wanted, below_header

ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read(data: bytes, suffix: str, wanted: Wanted, sheet: str) -> Grid:
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        if sheet and sheet not in book.sheet_names:
            raise unknown("sheet", sheet, book.sheet_names)
        listed = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        hidden = [each.name for each in listed if each.visible != SheetVisibleEnum.Visible]
        names = [sheet] if sheet else [each.name for each in listed if each.name not in hidden]
        is_excel = suffix != ".ods"
        sheets = [book.get_sheet_by_name(name, load_merged_cells=is_excel) for name in names]
    try:
        best = _with_the_columns(sheets, wanted)
        rows = best.to_python(skip_empty_area=False)
        merged = best.merged_cell_ranges if is_excel else _merged_in_ods(data, best.name)
        for (top, left), (bottom, _) in merged or ():
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        cells, layout = below_header(iter(rows), wanted)
    except InputError as error:
        if sheet or not hidden:
            raise
        hint = f"Hidden sheets ({', '.join(map(repr, hidden))}) are read only if `sheet` names one."
        raise InputError(f"{error} {hint}") from None
    cells = cells.map(lambda cell: str(cell) if isinstance(cell, bool) else cell)  # TRUE is not 1
    return Grid(cells, f"the sheet {best.name!r} of a workbook, {layout}")


def _with_the_columns(sheets: list[CalamineSheet], wanted: Wanted) -> CalamineSheet:
    if not sheets:
        raise InputError("The workbook shows no sheet of cells.")
    tops = [sheet.to_python(nrows=MAX_TITLE_ROWS + 1) for sheet in sheets]
    found = [max(map(wanted.found_in, top), default=0) for top in tops]
    full = [s.name for s, n in zip(sheets, found, strict=True) if n >= len(wanted.required)]
    if len(full) > 1:
        raise InputError(
            f"The sheets {', '.join(map(repr, full))} all have the columns. Set `sheet` to one."
        )
    return sheets[found.index(max(found))]


def _merged_in_ods(data: bytes, name: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The ends of each range merged down the rows, which calamine gives only for Excel."""
    sheet, top = "", 0
    with ZipFile(io.BytesIO(data)) as archive, archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if (event, element.tag) == ("start", f"{ODS}table"):
                sheet, top = element.attrib[f"{ODS}name"], 0
            elif (event, element.tag) == ("end", f"{ODS}table-row"):
                left = 0
                for cell in element if sheet == name else ():
                    if (height := int(cell.get(f"{ODS}number-rows-spanned", 1))) > 1:
                        yield (top, left), (top + height - 1, left)
                    left += int(cell.get(f"{ODS}number-columns-repeated", 1))
                top += int(element.get(f"{ODS}number-rows-repeated", 1))
                element.clear()
