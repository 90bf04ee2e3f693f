"""Write report.html, and beside it the folder of files for a paper."""

import base64
import hashlib
from importlib import resources

from jinja2 import Environment, StrictUndefined

from epiqal.errors import UserError
from epiqal.export.folder import export_folder
from epiqal.storage import Location
from epiqal.stored import FORMAT_VERSION
from ray_app.report import paper
from ray_app.report.browser import browser_data, has_questions
from ray_app.report.charts import Chart
from ray_app.report.sections import Section, sections
from ray_app.report.source import Source
from ray_app.tables import shown

_OUR_MARK = b'<meta name="epiqal-format-version"'


def write_report(source: Source, out: Location) -> None:
    page = out / "report.html"
    if page.is_file() and _OUR_MARK not in page.read():
        raise UserError(f"{page} is not an earlier report, and would be overwritten: choose another --out")
    found = sections(source)
    with export_folder(out / "report-files", "report") as folder:
        for section in found:
            for block in section.blocks:
                if isinstance(block, Chart):
                    folder.file(f"{block.name}.svg").write(block.svg)
                else:
                    paper.write_table_csv(block, folder.file(f"{block.name}.csv"))
                    folder.file(f"{block.name}.tex").write(paper.latex(block))
            if section.name == "methods":
                folder.file("methods.md").write(paper.methods_sheet(section.tables))
    with page.writing() as stream:
        stream.write(_page(source, found).encode(errors="replace"))


def _page(source: Source, found: list[Section]) -> str:
    def part(name: str) -> str:
        return (resources.files("ray_app.report") / "page" / name).read_text("utf-8")

    style, script = part("report.css"), part("browser.js")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"shown": shown, "base64": lambda text: _base64(text.encode())}
    return environment.from_string(part("report.html.j2")).render(
        name=source.benchmark.name,
        format_version=FORMAT_VERSION,
        items=len(source.items),
        articles=len({item.article for item in source.items}),
        models=len({score.model for score in source.scores}),
        built=source.build is not None,
        sections=found,
        browser=browser_data(source) if has_questions(source) else None,
        style=style,
        script=script,
        # The page's policy lets these two run, and nothing else load.
        style_hash=_base64(hashlib.sha256(style.encode()).digest()),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
