"""A small transformer in training, with one mistake for the profile to find.

perfpipe run -o out -- python3 examples/train.py
perfpipe top --by own-line --event gpu out         # forward and backward work, by line
perfpipe top --by own-line --event gpu-wait out    # the mistake: .item() on every step
perfpipe top --by own-line --event gpu-memory out  # who holds the memory at its peak
"""

import torch
from torch import nn
from torch.nn import functional

WORDS, WIDTH, HEADS, LAYERS = 8192, 512, 8, 6
BATCH, TOKENS, STEPS = 32, 512, 50


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.widen = nn.Linear(WIDTH, 4 * WIDTH)
        self.narrow = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.project(self.norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + attended.transpose(1, 2).flatten(2)
        hidden = functional.gelu(self.widen(x))
        return x + self.narrow(hidden)


def main() -> None:
    blocks = [Block() for _ in range(LAYERS)]
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *blocks, nn.Linear(WIDTH, WORDS)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    total = 0.0
    for _ in range(STEPS):
        text = torch.randint(WORDS, (BATCH, TOKENS + 1), device="cuda")
        with torch.autocast("cuda", torch.bfloat16):
            scores = model(text[:, :-1])
            loss = functional.cross_entropy(scores.flatten(0, 1), text[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"mean loss {total / STEPS:.3f}, peak {torch.cuda.max_memory_allocated()} bytes")


if __name__ == "__main__":
    main()
