"""Runs that learn from a teacher. Most have no reward, so that all they learn is the teacher's."""

import json
import shlex
import signal

import numpy as np
import onnx
import pytest
import torch

import sparring
from sparring.config.loading import game_source, resolve_new
from sparring.players.loading import load_player
from tests.driving import DOORS, SMALL_FLAGS, latest, metrics_of, steps_of, train_inline, wait_until
from tests.players.bots import linear_model, nexto_file, written

OPENER = "tests.players.bots:Opener"
UNPAID = {"rewards.reward": 0, "teacher.weight": 1, "league.evaluation": 0}
UNPAID_BATTLES = {"teacher.weight": 1, "league.evaluation": 0, "policy.layers": [64], "ppo.learning_rate": 0.003}
SHORT_ROCKET = {"game.time_limit_s": 1, "game.match_s": 1, "acting.matches": 4, "league.evaluation": 0}


def against_random(run):
    """A player that is always right wins when `random` is wrong, and draws otherwise."""
    return sparring.match(run, "random", matches=400).score


@pytest.mark.parametrize("kind", ["run", "model", "class", "bot"])
def test_any_kind_of_player_teaches(tmp_path, doors_run, kind):
    model = linear_model(tmp_path / "m.onnx", 20 * np.eye(4))
    teacher = {"run": doors_run, "model": model, "class": OPENER, "bot": "scripted"}[kind]
    settings = UNPAID | ({"game.args.sure_bot": True} if kind == "bot" else {})
    student = train_inline(DOORS, tmp_path / "run", 4000, settings, teacher=teacher)
    assert against_random(student) == pytest.approx(0.875, abs=0.05)


@pytest.mark.parametrize(
    ("game", "teacher", "settings"),
    [
        ("tests.toys:Recall", "tests.players.bots:Rememberer", {"policy.memory": 8}),
        ("tests.toys:Skill", "tests.players.bots:Aimer", {"game.args.kind": "aim"}),
        ("tests.toys:Relay", OPENER, {"algorithm": "mappo", "policy.critic_layers": [8]}),
        ("tests.toys:Relay", OPENER, {"algorithm": "coma"}),
    ],
)
def test_memory_continuous_actions_and_team_algorithms_learn_from_a_teacher(tmp_path, game, teacher, settings):
    student = train_inline(game, tmp_path / "run", 8000, UNPAID | settings, teacher=teacher)
    assert sparring.match(student, teacher, matches=200).score > 0.46


def test_the_student_passes_a_poor_teacher_once_its_weight_has_faded(tmp_path):
    run = tmp_path / "run"
    train_inline(DOORS, run, 4000, {"teacher.weight": 1, "metrics_every_s": 1e-6}, teacher="scripted")
    assert sparring.match(run, "scripted", matches=400).score == pytest.approx(0.5, abs=0.06)
    assert latest(run, "learner/teacher_loss") == pytest.approx(np.log(2), abs=0.05)  # the bot tosses a coin
    sparring.resume(run, steps=10_000, settings={"teacher.weight": [1, 0, 0, 0]}, quiet=True)
    assert sparring.match(run, "scripted", matches=400).score == pytest.approx(0.75, abs=0.06)
    assert latest(run, "learner/teacher_weight") == 0


def test_a_run_resumes_without_its_teachers_file_and_can_take_another(tmp_path):
    run, model = tmp_path / "run", linear_model(tmp_path / "m.onnx", 20 * np.eye(4))
    train_inline(DOORS, run, 1, UNPAID, teacher=model)
    model.unlink()
    assert against_random(sparring.resume(run, steps=4000, quiet=True)) > 0.8
    wrong = linear_model(tmp_path / "wrong.onnx", 20 * np.roll(np.eye(4), 1, axis=1))
    assert against_random(sparring.resume(run, steps=6000, settings={"teacher.player": str(wrong)}, quiet=True)) < 0.45
    assert load_player(str(run)).agent.teachers == ("m.onnx", "wrong.onnx")


def test_the_teacher_is_a_validation_opponent(tmp_path):
    run = train_inline(DOORS, tmp_path / "run", 3000, teacher=OPENER).run
    assert any("validation/teacher/score" in row for row in metrics_of(run))


def test_exports_name_every_teacher_and_none_of_their_folders(tmp_path, cli):
    model = linear_model(tmp_path / "m.onnx", np.eye(4))
    train_inline(DOORS, tmp_path / "first", 1, UNPAID, teacher=model)
    sparring.export_policy(tmp_path / "first", tmp_path / "first.onnx")
    train_inline(DOORS, tmp_path / "second", 1, UNPAID, teacher=tmp_path / "first.onnx")
    train_inline(DOORS, tmp_path / "third", 1, init=tmp_path / "second")
    said = cli("export", tmp_path / "third", "--format=onnx", "--out", out := tmp_path / "third.onnx")
    assert "learned from first.onnx, m.onnx" in said and tmp_path.name.encode() not in out.read_bytes()
    assert json.loads(onnx.load(out).metadata_props[0].value)["teachers"] == ["first.onnx", "m.onnx"]


def test_nexto_teaches_every_mode_and_the_bots_folder_says_so(tmp_path):
    nexto_file(file := tmp_path / "nexto-model.pt")
    run = train_inline("rocket-teams", tmp_path / "run", 1500, SHORT_ROCKET, teacher=file).run
    assert 0 < latest(run, "learner/teacher_loss") < 10
    sparring.export_policy(run, tmp_path / "bot", format="rlbot")
    assert "after learning from nexto-model.pt" in (tmp_path / "bot" / "bot.toml").read_text()


def test_a_preset_suits_itself_to_a_teacher_but_yields_to_the_user(tmp_path):
    def config_of(game, has_weights=False, **settings):
        return resolve_new(game, game_source(game), settings, has_weights=has_weights)[0]

    alone, teacher = config_of("rocket-teams"), {"teacher.player": "scripted"}
    student = config_of("rocket-teams", **teacher)
    assert sum(student.policy.layers) > sum(alone.policy.layers) and student.rewards["face_ball"] == (0,)
    assert config_of("rocket-teams", has_weights=True, **teacher).policy == alone.policy
    file = written(tmp_path / "own.toml", 'preset = "rocket"\npolicy.layers = [9]\nteacher.player = "scripted"')
    own = config_of(str(file), **{"ppo.epochs": 7})
    assert (own.policy.layers, own.ppo.epochs, own.teacher) == ((9,), 7, student.teacher)


@pytest.mark.parametrize(
    "asked",
    [
        ("resume", "{run}", "--set=policy.layers=[16,16]"),
        ("resume", "{run}", "--set=game.observation=sorted"),
        ("train", "rocket-teams", "--init={run}", "--set=single_process=true", *SMALL_FLAGS[1:]),
    ],
)
def test_weights_that_do_not_fit_get_a_command_that_works(tmp_path, cli, asked):
    run = train_inline("rocket", tmp_path / "a run", 1, SHORT_ROCKET).run
    command = shlex.split(cli(*(word.format(run=run) for word in asked), code=2).strip().splitlines()[-1])
    assert command[:2] == ["sparring", "train"]
    cli(*command[1:], "--steps=600", "--run", tmp_path / "grown", "--set=league.evaluation=0")
    old, new = (load_player(str(own)).agent for own in (run, tmp_path / "grown"))
    assert new.teachers == ("a run",) and (new.settings, new.spec) != (old.settings, old.spec)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((DOORS, "--teacher=random"), "nothing to teach"),
        ((DOORS, "--teacher=nobody"), "no player 'nobody'"),
        ((DOORS, "--teacher=scripted", "--set=algorithm=dqn"), "dqn cannot learn from a teacher"),
        ((DOORS, "--teacher={run}", "--set=game.args.doors=5"), "the teacher"),
        (("tests.toys:Recall", "--teacher=scripted"), "has no bot scripted"),
        (("dota", "--teacher=idle"), "has no bot idle"),
        ((DOORS, "--set=teacher.player=3"), "teacher.player"),
    ],
)
def test_what_cannot_teach_is_refused_before_anything_is_written(tmp_path, cli, doors_run, arguments, message):
    assert message in cli("train", *(word.format(run=doors_run) for word in arguments), "--run", tmp_path / "a", code=2)
    assert not (tmp_path / "a").exists()


def test_starcrafts_second_bot_teaches(tmp_path):
    student = train_inline("starcraft-5m", tmp_path / "run", 30_000, UNPAID_BATTLES, teacher="focus_fire")
    assert sparring.match(student, "scripted", matches=100).score > 0.5


def test_a_worker_labels_with_a_class_only_if_it_is_allowed(server, tmp_path, launch, cli):
    run, settings = tmp_path / "run", UNPAID | {"actors": 0, "metrics_every_s": 0.2, "checkpoint_every_s": 0.2}
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    trainer = launch("train", DOORS, "--teacher", OPENER, "--run", run, "--redis", server.url(), *SMALL_FLAGS, *flags)
    worker = ("worker", server.url(), "--actors=1", "--cache", tmp_path, "--allow", DOORS)
    assert f"add --allow {OPENER}" in cli(*worker, code=2)
    launch(*worker, "--allow", OPENER)
    wait_until(lambda: steps_of(run) > 8000, 200)
    trainer.send_signal(signal.SIGINT)
    assert trainer.wait(60) == 0 and against_random(run) > 0.8


def test_sharpening_multiplies_the_students_logits(tmp_path):
    leaning = np.tile(np.log([4, 2, 1, 1]) / 401, (4, 1))  # the observations add up to 401
    settings = UNPAID | {"teacher.sharpening": 2, "ppo.learning_rate": [0.01, 0.001]}
    train_inline(DOORS, tmp_path / "run", 5000, settings, teacher=linear_model(tmp_path / "m.onnx", leaning))
    policy = load_player(str(tmp_path / "run")).agent.policies["default"]
    seen = dict.fromkeys(policy.view.observations, 100 + torch.eye(4)[:1])
    learned = policy(seen, {"action": torch.ones(1, 4, dtype=bool)}, None)[0].parts["action"].log_probs.exp()
    assert learned[0].tolist() == pytest.approx([16 / 22, 4 / 22, 1 / 22, 1 / 22], abs=0.02)
