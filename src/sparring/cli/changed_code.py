"""The flag of every command that gives stored weights to a user's own code."""

from argparse import ArgumentParser


def add_flag(parser: ArgumentParser) -> None:
    text = "go on although your own observation, actions or game no longer give what the weights were trained with"
    parser.add_argument("--allow-changed-code", action="store_true", help=text)
