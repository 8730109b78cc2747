"""A model that takes images must name their colours."""

from __future__ import annotations

import base64
import struct
import zlib

from ..contracts.proof import IMAGES
from ..engine.client import contains
from ..engine.completions import Engine, Refused
from .findings import Failed, LeftOut

_COLOURS = {"red": (220, 0, 0), "green": (0, 170, 0), "blue": (0, 0, 230)}
_SIDE = 224
# It names no colour, so only the image can lead to one.
_QUESTION = "What color is this image? Answer in one word."


def check_images(engine: Engine, max_tokens: int) -> str:
    for name, colour in _COLOURS.items():
        url = f"data:image/png;base64,{base64.b64encode(plain_png(colour)).decode()}"
        content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": _QUESTION}]
        try:
            reply = engine.chat([{"role": "user", "content": content}], max_tokens)
        except Refused as refusal:
            if refusal.status == 400:
                raise LeftOut(f"the engine refuses an image: {refusal}") from refusal
            raise
        if [named for named in _COLOURS if contains(reply.answer, [named])] == [name]:
            continue
        if reply.is_cut_off and not reply.content.strip():
            raise LeftOut("the model is still thinking when its tokens run out")
        raise Failed(IMAGES, f"asked the colour of a {name} image, the model says {reply.answer[-120:]!r}")
    return f"{len(_COLOURS)} colours named"


def plain_png(colour: tuple[int, int, int]) -> bytes:
    """The nodes have no imaging library."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header, row = struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0), b"\0" + bytes(colour) * _SIDE
    chunks = ((b"IHDR", header), (b"IDAT", zlib.compress(row * _SIDE)), (b"IEND", b""))
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*pair) for pair in chunks)
