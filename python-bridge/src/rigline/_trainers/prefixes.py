"""Starts a model's reply with a prefix.

Most tokenizers join a space to the word after it, so a prompt that ends in one is unlike any text
that the model has seen. The prefix's last space is therefore left for the model to write.
"""


def opening(prefix: str) -> str:
    """What to put after the prompt."""
    return prefix.removesuffix(" ")


def after_prefix(prefix: str, generated: str) -> str:
    """What follows the whole prefix, if the model generated this after its `opening`."""
    return generated.removeprefix(" ") if prefix.endswith(" ") else generated
