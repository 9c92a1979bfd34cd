"""Builds a workbook from the XML of its rows and strings."""

import argparse
import zipfile
from xml.sax.saxutils import quoteattr

RELATIONSHIP_TYPES = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def format_relationships(targets: list[tuple[str, str]]) -> str:
    items = (
        f'<Relationship Id="r{index}" Type="{RELATIONSHIP_TYPES}/{kind}" Target="{path}"/>'
        for index, (kind, path) in enumerate(targets)
    )
    return f"<Relationships>{''.join(items)}</Relationships>"


def format_styles(codes: list[str]) -> str:
    formats = "".join(f'<numFmt numFmtId="{164 + i}" formatCode={quoteattr(code)}/>' for i, code in enumerate(codes))
    styles = "".join(f'<xf numFmtId="{164 + i}"/>' for i in range(len(codes)))
    return f'<styleSheet><numFmts>{formats}</numFmts><cellXfs><xf numFmtId="0"/>{styles}</cellXfs></styleSheet>'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--sheet", nargs=2, action="append", metavar=("NAME", "ROWS"))
    parser.add_argument("--strings", default="")
    parser.add_argument("--formats", nargs="*", default=[], help="the number formats of styles 1, 2 and so on")
    parser.add_argument("--date1904", action="store_true")
    parser.add_argument("--repeat", type=int, default=1, help="how often each sheet repeats its rows")
    args = parser.parse_args()

    sheets = "".join(f'<sheet name="{name}" r:id="r{index}"/>' for index, (name, _) in enumerate(args.sheet))
    targets = [("worksheet", f"{name}.xml") for name, _ in args.sheet]
    parts = {
        "_rels/.rels": format_relationships([("officeDocument", "xl/workbook.xml")]),
        "xl/_rels/workbook.xml.rels": format_relationships(
            [*targets, ("styles", "styles.xml"), ("sharedStrings", "/xl/strings.xml")]
        ),
        "xl/workbook.xml": f'<workbook><workbookPr date1904="{args.date1904:d}"/><sheets>{sheets}</sheets></workbook>',
        "xl/styles.xml": format_styles(args.formats),
        "xl/strings.xml": f"<sst>{args.strings}</sst>",
    }
    for name, rows in args.sheet:
        parts[f"xl/{name}.xml"] = f"<worksheet><sheetData>{rows * args.repeat}</sheetData></worksheet>"
    with zipfile.ZipFile(args.path, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in parts.items():
            archive.writestr(path, text)


if __name__ == "__main__":
    main()
