"""A start of your own: the ball drops onto the roof of blue's first car, which is driving up the field.

sparring train rocket --set game.setters.carry=examples.rocket_setter:carry --set game.starts.carry=0.3 \\
    --set game.mirror=true
"""


def carry(scene, dice):
    """`scene` is a kickoff, to be changed in place. Each `dice.uniform` has a first axis of matches."""
    scene.position[:, 0, :2] = dice.uniform((-2500, -3000), (2500, 1000), 2)
    scene.forward[:, 0] = 0, 1, 0
    scene.velocity[:, 0, 1] = dice.uniform(500, 1200)
    scene.ball_position[:] = scene.position[:, 0] + dice.uniform((-20, 0, 150), (20, 40, 190), 3)
    scene.ball_velocity[:] = scene.velocity[:, 0]
