"""Runs the exported policy. The model's file also holds its view and its actions, so they all change together."""

import importlib
import json
import sys
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime

from sparring.games.rocket.masking import ActionMasks
from sparring.games.rocket.mirroring import CONTROL_SIGNS, is_mirrored, mirrored_view
from sparring.games.rocket.observations import builder_for, by_name
from sparring.games.rocket.state import Scene

BOT_FORMAT = 1
METADATA_KEY = "sparring_rlbot"
MODEL_FILE = "policy.onnx"
OWN_FOLDER = "own"


class BotPolicy:
    def __init__(self, folder: Path, *, code: str | None = None) -> None:
        """If `code` is given, the model must have been exported with the code of that fingerprint."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # the game needs the other cores
        model = (folder / MODEL_FILE).read_bytes()
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        metadata = json.loads(self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, "{}"))
        if metadata.get("format") != BOT_FORMAT:
            raise ValueError(f"{MODEL_FILE} was not written for this bot; run `sparring export --format rlbot` again")
        if code not in (None, metadata["code"]):
            raise ValueError(f"{MODEL_FILE} came with other code than is running; restart the bot to use it")
        self.code: str = metadata["code"]
        self.tick_skip: int = metadata["tick_skip"]
        self.action_delay: int = metadata["action_delay"]
        self.knows_endless_boost: bool = metadata["infinite_boost"] > 0
        self.table = np.array(metadata["actions"], np.float32)
        self._mirrors: bool = metadata["mirror_view"]
        # By the number of cars in each mode that it was trained for: the prefix of each seat's tensors.
        self.prefixes: dict[int, list[str]] = {len(seats): seats for seats in metadata["seats"]}
        self._padding = metadata["padding"]
        self._builder = builder_for(metadata)
        if self._builder is None:
            if str(folder / OWN_FOLDER) not in sys.path:
                sys.path.insert(0, str(folder / OWN_FOLDER))
            module, _, name = metadata["observation"].partition(":")
            self._builder = getattr(importlib.import_module(module), name)
        self._inputs = {tensor.name: tensor.shape[1:] for tensor in self._session.get_inputs()}
        self._outputs = [tensor.name for tensor in self._session.get_outputs()]
        self.reset()

    @cached_property
    def _masks(self) -> ActionMasks:
        return ActionMasks(self.table)

    def reset(self) -> None:
        self._memory = {
            name: np.zeros((1, *shape), np.float32)
            for name, shape in self._inputs.items()
            if name.rpartition("/")[2] == "memory" and "observation/" not in name
        }

    def observe(self, scene: Scene, seat: int) -> dict[str, np.ndarray]:
        """What one car of a scene of one match sees."""
        assert self._builder is not None
        built = by_name(self._builder(mirrored_view(scene) if self._mirrors else scene, self._padding))
        return {name: np.asarray(array, np.float32)[0, seat] for name, array in built.items()}

    def controls(self, row: int, scene: Scene) -> np.ndarray:
        return self.table[row] * CONTROL_SIGNS + 0 if self._mirrors and is_mirrored(scene)[0] else self.table[row]

    def probabilities(self, observation: dict[str, np.ndarray], scene: Scene, seat: int) -> np.ndarray:
        """The probability of each row of `table`. It also advances the RNN state, if there is one."""
        feeds = dict(self._memory)
        for name in self._inputs.keys() - feeds.keys():
            is_mask = "observation/" not in name
            feeds[name] = self._masks.masks(scene)[:, seat] if is_mask else observation[name.rpartition("/")[2]][None]
        outputs = dict(zip(self._outputs, self._session.run(None, feeds), strict=True))
        self._memory = {name: outputs[name.removesuffix("memory") + "next_memory"] for name in self._memory}
        return outputs[self.prefixes[scene.cars.shape[1]][seat] + "probabilities/controls"][0]
