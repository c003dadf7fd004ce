"""Draws a sweep of speeds as a picture: a bar for each case, with the worst marked."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from html import escape
from pathlib import Path

ROW, TOP, LABELS, UNIT, LONGEST = 17, 62, 300, 200, 2.0  # a speed of 1 is UNIT wide
INK, BAR, WORST = "#24292f", "#4c78a8", "#d1452c"


def summary(speeds: Sequence[tuple[str, float]]) -> str:
    label, least = min(speeds, key=lambda pair: pair[1])
    mean = statistics.geometric_mean(speed for _, speed in speeds)
    return f"geometric mean {mean:.2f}x; worst {least:.2f}x ({label})"


def draw(path: Path, title: str, speeds: Sequence[tuple[str, float]]) -> None:
    least, bottom = min(speed for _, speed in speeds), TOP + ROW * len(speeds)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + LONGEST * UNIT + 60:.0f}" '
        f'height="{bottom + 24}" font-family="sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="22" font-size="15" font-weight="bold">{escape(title)}</text>',
        f'<text x="10" y="42">Quoin\'s speed: {escape(summary(speeds))}</text>',
    ]
    for i, (label, speed) in enumerate(speeds):
        y, width = TOP + ROW * i, min(speed, LONGEST) * UNIT
        style = f' fill="{WORST}" font-weight="bold"' if speed == least else ""
        parts.append(
            f"<g{style}>"
            f'<text x="{LABELS - 8}" y="{y + 11}" text-anchor="end">{escape(label)}</text>'
            f'<rect x="{LABELS}" y="{y}" width="{width:.0f}" height="{ROW - 4}" '
            f'fill="{WORST if style else BAR}"/>'
            f'<text x="{LABELS + max(width, UNIT) + 6:.0f}" y="{y + 11}">{speed:.2f}x</text></g>'
        )
    level = LABELS + UNIT
    parts += [
        f'<path d="M{level} {TOP - 6}V{bottom + 2}" stroke="{INK}" stroke-dasharray="4 3"/>',
        f'<text x="{level}" y="{bottom + 16}" text-anchor="middle">level with the peer</text>',
        "</svg>\n",
    ]
    path.write_text("\n".join(parts))
