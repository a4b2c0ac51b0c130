"""Small WADs for tests."""

import struct

START, SHOTGUN, HEALTH_BONUS, ARMOUR = 11, 2001, 2014, 2018
FACING = [(START, -64, 0, 0), (START, 64, 0, 180)]  # type, x, y, degrees
RING = [
    (START, x, y, angle)
    for angle, (x, y) in zip(
        range(0, 360, 45),
        [(-120, 0), (-85, -85), (0, -120), (85, -85), (120, 0), (85, 85), (0, 120), (-85, 85)],
        strict=True,
    )
]


def wad(lumps, kind=b"PWAD"):
    directory, offset = b"", 12
    for name, data in lumps:
        directory += struct.pack("<ii8s", offset, len(data), name.encode())
        offset += len(data)
    return struct.pack("<4sii", kind, len(lumps), offset) + b"".join(data for _, data in lumps) + directory


def room(things, name="MAP01", exit_wall=False):
    """A square room. With `exit_wall`, to shoot a wall ends the map."""
    text = 'namespace = "zdoom";\n'
    flags = "".join(f"{flag} = true; " for flag in ("dm", *(f"skill{number}" for number in range(1, 6))))
    for kind, x, y, angle in things:
        text += f"thing {{ type = {kind}; x = {x}.0; y = {y}.0; angle = {angle}; {flags}}}\n"
    special = "special = 243; impact = true; " if exit_wall else ""
    for number, (x, y) in enumerate([(-192, -192), (-192, 192), (192, 192), (192, -192)]):
        text += f"vertex {{ x = {x}.0; y = {y}.0; }}\n"
        text += f"linedef {{ v1 = {number}; v2 = {(number + 1) % 4}; sidefront = {number}; {special}}}\n"
        text += 'sidedef { sector = 0; texturemiddle = "STONE2"; }\n'
    text += 'sector { texturefloor = "FLAT1"; textureceiling = "FLAT1"; heightceiling = 128; lightlevel = 255; }\n'
    return wad([(name, b""), ("TEXTMAP", text.encode()), ("ENDMAP", b"")])
