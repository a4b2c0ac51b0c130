"""An OpenSpiel game in Python: each player picks 0 or 1 in turn, and the second has seen the first's pick."""

import numpy as np
import pyspiel

Type = pyspiel.GameType


def kind(name, utility):
    flags = dict.fromkeys(("provides_information_state_string", "provides_information_state_tensor"), False)
    return Type(
        name,
        name,
        Type.Dynamics.SEQUENTIAL,
        Type.ChanceMode.DETERMINISTIC,
        Type.Information.PERFECT_INFORMATION,
        utility,
        Type.RewardModel.TERMINAL,
        2,
        2,
        **flags,
        provides_observation_string=False,
        provides_observation_tensor=True,
    )


class Copycat(pyspiel.Game):
    """The second wins by picking the same."""

    KIND, SIGNS = kind("test_copycat", Type.Utility.ZERO_SUM), (-1, 1)

    def __init__(self, params=None):
        super().__init__(self.KIND, pyspiel.GameInfo(2, 0, 2, -1, 1, None, 2), params or {})

    def new_initial_state(self):
        return Picks(self)

    def make_py_observer(self, iig_obs_type=None, params=None):
        return Observer()


class Agree(Copycat):
    """Both win by that. It is not registered."""

    KIND, SIGNS = kind("test_agree", Type.Utility.GENERAL_SUM), (1, 1)


class Picks(pyspiel.State):
    def __init__(self, game):
        super().__init__(game)
        self.picks, self.signs = [], game.SIGNS

    def current_player(self):
        return pyspiel.PlayerId.TERMINAL if self.is_terminal() else len(self.picks)

    def is_terminal(self):
        return len(self.picks) == 2

    def _legal_actions(self, player):
        return [0, 1]

    def _apply_action(self, action):
        self.picks.append(action)

    def _action_to_string(self, player, action):
        return str(action)

    def returns(self):
        return [sign * (1 if len(set(self.picks)) == 1 else -1) * self.is_terminal() for sign in self.signs]

    def __str__(self):
        return str(self.picks)


class Observer:
    def __init__(self):
        self.tensor = np.zeros(2, np.float32)
        self.dict = {"pick": self.tensor}

    def set_from(self, state, player):
        self.tensor[:] = [pick in state.picks for pick in (0, 1)]

    def string_from(self, state, player):
        return str(state)


pyspiel.register_game(Copycat.KIND, Copycat)
