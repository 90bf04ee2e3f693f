"""Sets small PDFs, line by line, in the layouts that journals and manuscripts use."""

from dataclasses import dataclass

import pymupdf

WIDTH, HEIGHT, MARGIN, GUTTER = 595, 842, 72, 16
FONTS = {name: pymupdf.Font(name) for name in ("tiro", "tibo", "tiit", "helv", "hebo")}


@dataclass
class Layout:
    columns: int = 1
    size: float = 10
    spacing: float = 1.2
    heading_font: str = "hebo"
    heading_size: float = 12
    upper: bool = False
    line_numbers: bool = False
    shuffled: bool = False  # the file draws each page's lines from the foot up


class Typesetter:
    def __init__(self, layout=None):
        self.layout = layout or Layout()
        self.width = (WIDTH - 2 * MARGIN - GUTTER * (self.layout.columns - 1)) / self.layout.columns
        self.pages, self.shades = [[]], []
        self.column, self.y, self.count = 0, MARGIN + 40, 0

    @property
    def x(self):
        return MARGIN + self.column * (self.width + GUTTER)

    def put(self, x, y, text, font="tiro", size=None):
        self.pages[-1].append((x, y, text, font, size or self.layout.size))

    def next_column(self):
        self.column, self.y = (self.column + 1) % self.layout.columns, MARGIN + 40
        if self.column == 0:
            self.pages.append([])

    def line(self, text, font="tiro", size=None, indent=0):
        if self.y > HEIGHT - MARGIN - 40:
            self.next_column()
        self.count += 1
        if self.layout.line_numbers:
            self.put(
                MARGIN - 14 - FONTS["tiro"].text_length(str(self.count), self.layout.size), self.y, str(self.count)
            )
        self.put(self.x + indent, self.y, text, font, size)
        self.y += (size or self.layout.size) * self.layout.spacing
        return self

    def paragraph(self, text, font="tiro", size=None, indent=12):
        line, used = [], indent
        for word in text.split():
            length = FONTS[font].text_length(f"{word} ", size or self.layout.size)
            if line and used + length > self.width:
                self.line(" ".join(line), font, size, indent)
                line, used, indent = [], 0, 0
            line.append(word)
            used += length
        return self.line(" ".join(line), font, size, indent)

    def heading(self, title, level=1):
        self.y += 8
        layout = self.layout
        if level > 1:
            return self.paragraph(title, "tibo" if layout.heading_font != "tiro" else "tiit", indent=0)
        return self.paragraph(title.upper() if layout.upper else title, layout.heading_font, layout.heading_size, 0)

    def table(self, caption, rows, font="helv", size=8):
        self.y += 14
        self.paragraph(caption, "hebo", size, 0)
        for row in rows:
            for number, cell in enumerate(row):
                self.put(self.x + number * self.width / len(row), self.y, cell, font, size)
            self.y += size * 1.4
        self.y += 10
        return self

    def box(self, title, text):
        top = self.y = self.y + 14
        self.line(title, "tibo").paragraph(text)
        self.shades.append((len(self.pages) - 1, (self.x - 4, top - 12, self.x + self.width + 4, self.y)))
        self.y += 14
        return self

    def pdf(self, **options):
        file = pymupdf.open()
        for number, lines in enumerate(self.pages):
            page = file.new_page(width=WIDTH, height=HEIGHT)
            for _, box in (shade for shade in self.shades if shade[0] == number):
                page.draw_rect(box, color=None, fill=(0.9, 0.9, 0.9))
            writer = pymupdf.TextWriter(page.rect)
            writer.append((MARGIN, 40), "Fictional Outbreaks | https://doi.org/10.5555/FO.17", FONTS["helv"], 8)
            writer.append((WIDTH / 2, HEIGHT - 40), str(number + 1), FONTS["tiro"], self.layout.size)
            for x, y, text, font, size in reversed(lines) if self.layout.shuffled else lines:
                writer.append((x, y), text, FONTS[font], size)
            writer.write_text(page)
        return file.tobytes(**options)
