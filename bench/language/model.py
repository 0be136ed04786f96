"""A character transformer with rotary positions. It has the layout of GPT-NeoX, for TRL."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

LAYERS, WIDTH, HEADS, MAX_TOKENS = 3, 64, 4, 64
HEAD_WIDTH = WIDTH // HEADS
# "_" pads, "." ends a reply, and "^" and "=" go round a question.
VOCABULARY = "_.^=0123456789+#\n"
PAD, END = 0, 1

_ANGLES = torch.outer(
    torch.arange(MAX_TOKENS), 10_000 ** (-torch.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)
)
_COSINES = torch.cat([_ANGLES.cos(), _ANGLES.cos()], -1)
_SINES = torch.cat([-_ANGLES.sin(), _ANGLES.sin()], -1)


def prompt_for(question: str, prefix: str = "") -> str:
    return f"^{question}={prefix}"


def encode(texts: Sequence[str]) -> Tensor:
    """Pads on the left, which rotary positions do not notice."""
    width = max(map(len, texts))
    return torch.tensor([[*map(VOCABULARY.index, text.rjust(width, "_"))] for text in texts])


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.input_layernorm = nn.LayerNorm(WIDTH)
        self.post_attention_layernorm = nn.LayerNorm(WIDTH)
        self.attention = nn.ModuleDict(
            {"query_key_value": nn.Linear(WIDTH, 3 * WIDTH), "dense": nn.Linear(WIDTH, WIDTH)}
        )
        self.mlp = nn.ModuleDict(
            {
                "dense_h_to_4h": nn.Linear(WIDTH, 4 * WIDTH),
                "dense_4h_to_h": nn.Linear(4 * WIDTH, WIDTH),
            }
        )

    def forward(self, hidden: Tensor, mask: Tensor, start: int, cache: Tensor | None) -> Tensor:
        """`hidden` begins at the position `start`. `cache` has the keys and values before that."""
        rows, length, _ = hidden.shape
        end = start + length
        mixed = self.attention["query_key_value"](self.input_layernorm(hidden))
        mixed = mixed.view(rows, length, HEADS, 3, HEAD_WIDTH).permute(3, 0, 2, 1, 4)
        rotated, values = mixed[:2], mixed[2]
        queries, keys = (
            rotated * _COSINES[start:end] + rotated.roll(HEAD_WIDTH // 2, -1) * _SINES[start:end]
        )
        if cache is not None:
            cache[0, :, :, start:end], cache[1, :, :, start:end] = keys, values
            keys, values = cache[:, :, :, :end]
        read = functional.scaled_dot_product_attention(queries, keys, values, mask)
        hidden = hidden + self.attention["dense"](read.transpose(1, 2).flatten(2))
        wide = self.mlp["dense_h_to_4h"](self.post_attention_layernorm(hidden))
        return hidden + self.mlp["dense_4h_to_h"](functional.gelu(wide))


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed_in = nn.Embedding(len(VOCABULARY), WIDTH)
        self.layers = nn.ModuleList(Block() for _ in range(LAYERS))
        self.final_layer_norm = nn.LayerNorm(WIDTH)
        self.embed_out = nn.Linear(WIDTH, len(VOCABULARY), bias=False)

    def forward(self, tokens: Tensor, start: int = 0, caches: Tensor | None = None) -> Tensor:
        """The logits at the positions from `start` on."""
        positions = torch.arange(tokens.shape[1])
        is_padding = (tokens != PAD).cumsum(1) == 0
        is_own = positions == positions[start:, None]
        mask = (positions < positions[start:, None]) & ~is_padding[:, None, None] | is_own
        hidden = self.embed_in(tokens[:, start:])
        for index, layer in enumerate(self.layers):
            hidden = layer(hidden, mask, start, None if caches is None else caches[index])
        return self.embed_out(self.final_layer_norm(hidden))

    @torch.inference_mode()
    def sample(self, prompts: Sequence[str], limits: Sequence[int], count: int) -> list[list[str]]:
        """`count` replies to each prompt, at temperature 1. One that ends in time ends with "."."""
        tokens = encode(prompts)
        start = tokens.shape[1]
        caches = torch.zeros(LAYERS, 2, len(prompts), HEADS, start + max(limits), HEAD_WIDTH)
        logits = self(tokens, 0, caches)[:, -1].repeat_interleave(count, 0)
        tokens, caches = tokens.repeat_interleave(count, 0), caches.repeat_interleave(count, 2)
        left = torch.tensor(limits).repeat_interleave(count)
        lengths = torch.zeros_like(left)
        while True:
            chosen = torch.multinomial(logits.softmax(-1), 1)
            tokens = torch.cat([tokens, chosen], 1)
            lengths += left > 0
            left = (left - 1) * (chosen[:, 0] != END)
            if left.max() <= 0:
                break
            logits = self(tokens, tokens.shape[1] - 1, caches)[:, -1]
        rows = zip(tokens[:, start:].tolist(), lengths.tolist(), strict=True)
        replies = ["".join(VOCABULARY[token] for token in row[:length]) for row, length in rows]
        return [replies[first : first + count] for first in range(0, len(replies), count)]

    def log_likelihoods(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """That of each reply, given its prompt."""
        tokens = encode([prompt + reply for prompt, reply in pairs])
        losses = functional.cross_entropy(
            self(tokens[:, :-1]).transpose(1, 2), tokens[:, 1:], reduction="none"
        )
        from_end = torch.arange(losses.shape[1], 0, -1)
        is_reply = from_end <= torch.tensor([len(reply) for _, reply in pairs])[:, None]
        return -(losses * is_reply).sum(1)
