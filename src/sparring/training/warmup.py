"""A fresh critic's advantages are noise, which would undo a trained policy. So the critic learns alone at first."""

_LONGEST_SHARE = 0.25  # of a stage with a limit, so that a short one still trains the policy


def policy_rate(warmups: dict[str, int], learner: str, length: int, fraction: float | None) -> float:
    """The policy's share of the learning rate in this update: 0 for `length` updates, then rising to 1 over as many.

    `warmups` counts the updates of each learner that is warming up. `fraction` is how much of the stage is done.
    """
    if learner not in warmups:
        return 1
    warmups[learner] += 1
    rate = max(warmups[learner] / length, (fraction or 0) / _LONGEST_SHARE) - 1 if length else 1
    if rate >= 1:
        del warmups[learner]
    return min(1, max(0, rate))
