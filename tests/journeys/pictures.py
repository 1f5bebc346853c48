"""Looks at the local Slack's charts, and keeps pictures of it if SCREENSHOTS names a folder for them."""

import os
from base64 import b64encode
from pathlib import Path

FOLDER = os.environ.get("SCREENSHOTS")
NARROW = 480  # Two cards of this width can be read side by side in 800 pixels.
_HAS_GREEN = """(image) => {
    if (!image.naturalWidth) return false;
    const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
    canvas.drawImage(image, 0, 0);
    const { data } = canvas.getImageData(0, 0, image.naturalWidth, image.naturalHeight);
    return data.some((green, at) => at % 4 === 1 && green > Math.max(data[at - 1], data[at + 1]) + 25);
}"""


def has_green(chart):
    """Whether a chart has the line of a metric with its cause reverted, which alone is green."""
    return chart.evaluate(_HAS_GREEN)


def keep(target, name):
    if FOLDER:
        target.screenshot(path=Path(FOLDER) / f"{name}.png")


def narrow_picture(page, text):
    """A picture of the first card that has this text, as a narrow window shows it."""
    if not FOLDER:
        return None
    with _sharp_page(page, NARROW) as narrow:
        narrow.goto(page.url)
        card = narrow.locator("#messages .message").filter(has_text=text).first
        card.wait_for()
        narrow.wait_for_function("[...document.images].every((image) => image.complete)")
        return card.screenshot()


def keep_side_by_side(page, pictures, name):
    if not FOLDER:
        return
    style = f"width: {NARROW}px; padding: 6px 8px 6px 0; border: 1px solid #ccc; border-radius: 8px"
    sources = (f"data:image/png;base64,{b64encode(picture).decode()}" for picture in pictures)
    images = "".join(f'<div style="{style}"><img width="100%" src="{source}"></div>' for source in sources)
    with _sharp_page(page, (NARROW + 30) * len(pictures)) as sheet:
        sheet.set_content(f'<main style="display: inline-flex; gap: 10px">{images}</main>')
        keep(sheet.locator("main"), name)


def _sharp_page(page, width):
    size = {"width": width, "height": 1600}
    return page.context.browser.new_page(viewport=size, device_scale_factor=2, timezone_id="UTC")
