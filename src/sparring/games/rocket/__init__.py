"""Rocket League on RocketSim, batched over many arenas."""

from sparring.games.plugin import CodeInSettings, Importer, Plugin

NAME = "rocket"
_TORCH_SUFFIXES = (".pt", ".pth")

PLUGIN = Plugin(
    settings=f"{__name__}.settings:GameSettings",
    make=f"{__name__}.game:make",
    presets=f"{__name__}.presets",
    tools=f"{__name__}.tools:TOOLS",
    simulator=f"{__name__}.tools:serving",
    importers=(
        Importer(_TORCH_SUFFIXES, read=f"{__name__}.importers.nexto:read"),
        Importer(_TORCH_SUFFIXES, read=f"{__name__}.importers.rlgym:read", find=f"{__name__}.importers.rlgym:find"),
    ),
    onnx_view=f"{__name__}.importers.views:model_view",
    exporters={"rlbot": f"{__name__}.rlbot.folder:export_bot"},
    code_in_settings=CodeInSettings(
        outputs=f"{__name__}.fingerprint:fixed_outputs",
        code_keys={"observation": "gives other numbers for the same states", "actions": "has other rows"},
        size_keys=("modes", "padding"),
    ),
    extra="rocket",
)
