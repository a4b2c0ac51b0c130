"""PPO with one more loss term, which keeps each action's probability from vanishing.

sparring train examples.nim:Nim --minutes 1 --set algorithm=examples.own_loss:LogBarrierPPO --set own.weight=0.05
"""

import sparring


class LogBarrierPPO(sparring.PPOLearner):
    options = {"weight": 0.01}  # noqa: RUF012

    def extra_losses(self, batch, losses):
        """The log barrier of arXiv:1908.00261: the mean of -log(probability) over the legal actions."""
        log_probs, legal = losses.distribution.parts["action"].log_probs, batch.masks["action"]  # [N, A]
        return {"log_barrier": -self.own["weight"] * (log_probs * legal).sum(1) / legal.sum(1)}
