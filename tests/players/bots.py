"""Class bots and small models, as other tools would save them."""

import json
import warnings
from typing import ClassVar

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

SHORT = {"game.match_s": 2}  # 240 ticks, too few for a goal


class Opener:
    def act(self, observations, masks, seats):
        return next(iter(observations.values())).argmax(1)


class Rememberer:
    def __init__(self, seat_count):
        self.door = np.zeros(seat_count, int)

    def begin(self, seats):
        self.door[seats] = -1

    def act(self, observations, masks, seats):
        (seen,) = observations.values()
        self.door[seats] = np.where(self.door[seats] < 0, seen.argmax(1), self.door[seats])
        return self.door[seats]


class Watcher:
    game: ClassVar = {"name": "rocket", "observation": "nexto", "padding": 3, "tick_skip": 8}
    seen: ClassVar = []

    def act(self, observations, masks, seats):
        self.seen.append({name: array.shape for name, array in observations.items()})
        return {"controls": np.full(len(seats), 8)}


class Scripted:
    """It gives whatever a test has set."""

    answer = None

    def act(self, observations, masks, seats):
        return type(self).answer(masks, len(seats))


class Demanding(Opener):
    def __init__(self, weights):
        pass


class Deaf:
    def act(self, observations):
        pass


def own_observation(scene, padding):
    return np.ones((*scene.cars.shape[:2], 7), np.float32)


def linear_model(path, weights, *, then=None, names=("x", "y"), batch="n", change=lambda model: None):
    """`weights` [inputs, outputs], and `then` one more operator."""
    weights = np.asarray(weights, np.float32)
    last = helper.make_node(then or "Identity", ["scores"], [names[1]], **({"axis": 1} if then else {}))
    kind, width = (TensorProto.INT64, 1) if then == "ArgMax" else (TensorProto.FLOAT, weights.shape[1])
    graph = helper.make_graph(
        [helper.make_node("MatMul", [names[0], "weights"], ["scores"]), last],
        "linear",
        [helper.make_tensor_value_info(names[0], TensorProto.FLOAT, [batch, len(weights)])],
        [helper.make_tensor_value_info(names[1], kind, [batch, width])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    change(model)
    path.write_bytes(model.SerializeToString())
    return path


class LikeNexto(nn.Module):
    """One tuple in, logits and attention out, and a mask that is added to the scores."""

    def __init__(self, actions=90):
        super().__init__()
        self.query, self.key, self.output = nn.Linear(32, 16), nn.Linear(24, 16), nn.Linear(16, actions)
        self.norm = nn.LayerNorm(16)

    def forward(self, inputs):
        query, entities, mask = inputs
        keys = self.norm(self.key(entities))
        keys = keys.reshape(keys.size(0), -1, 2, keys.size(2) // 2).flatten(2)  # a trace makes tensors of sizes
        attention = (self.query(query) @ keys.transpose(1, 2) + mask.unsqueeze(1)).softmax(2)
        return self.output((attention @ keys)[:, 0] * 100), attention


def nexto_file(path, actions=90):
    torch.manual_seed(0)
    model = LikeNexto(actions)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.jit.trace(model, ((torch.ones(1, 1, 32), torch.ones(1, 37, 24), torch.zeros(1, 37)),)).save(path)
    return model


def rlgym_checkpoint(file, inputs=92, actions=90, stats=None, seed=0):
    """Both tools keep a `model` of linear layers and ReLUs that ends in a softmax. Returns it."""
    torch.manual_seed(seed)
    model = nn.Sequential(
        nn.Linear(inputs, 24), nn.ReLU(), nn.Linear(24, 16), nn.ReLU(), nn.Linear(16, actions), nn.Softmax(-1)
    )
    model[4].weight.data *= 10
    file.parent.mkdir(parents=True, exist_ok=True)
    torch.save(nn.ModuleDict({"model": model}).state_dict(), file)
    if file.name == "PPO_POLICY.pt":
        kept = {"epoch": 3} | ({"obs_running_stats": stats} if stats else {})
        (file.parent / "BOOK_KEEPING_VARS.json").write_text(json.dumps(kept))
    return model


def written(path, text):
    path.write_text(text)
    return path


def form_in(refusal):
    """The player file that a refusal ends with."""
    return refusal.split("\n\n", 1)[1]
