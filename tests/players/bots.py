"""Class bots and small models, as other tools would save them."""

import json
import warnings
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from sparring.games.rocket.actions import LOOKUP_TABLE

SHORT = {"game.match_s": 2}  # 240 ticks, too few for a goal


class Opener:
    def act(self, observations, masks, seats):
        return next(iter(observations.values())).argmax(1)


class Aimer:
    def act(self, observations, masks, seats):
        return next(iter(observations.values()))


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


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.linear1, self.linear2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(width) for _ in range(3))

    def forward(self, query, seen, mask):
        seen = self.norm2(seen)
        query = query + self.attention(self.norm1(query), seen, seen, key_padding_mask=mask)[0]
        return query + self.linear2(self.linear1(self.norm3(query)).relu())


class ShapedLikeNexto(nn.Module):
    """Its layers have the names of Nexto's, but are narrow and random."""

    def __init__(self, heads=4, width=16):
        super().__init__()

        def dense(*sizes):
            return nn.Sequential(*(part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())))

        blocks = nn.ModuleList(Block(width, heads) for _ in range(2))
        inputs = {"query_preprocess": dense(32, width, width), "key_value_preprocess": dense(24, width, width)}
        output = nn.ModuleDict({"net": dense(8, 16, 16, 8), "emb_convertor": nn.Linear(width, 8)})
        self.net = nn.ModuleDict({"earl": nn.ModuleDict(inputs | {"blocks": blocks}), "output": output})
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=0.4)

    def forward(self, inputs):
        (query, entities, mask), earl, output = inputs, self.net.earl, self.net.output
        query, seen = earl.query_preprocess(query), earl.key_value_preprocess(entities)
        for block in earl.blocks:
            query = block(query, seen, mask)
        return output.emb_convertor(query[:, 0].relu()) @ output.net(torch.tensor(LOOKUP_TABLE)).T, mask


def nexto_file(path, network=LikeNexto, **sizes):
    torch.manual_seed(0)
    model = network(**sizes)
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
