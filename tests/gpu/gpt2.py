"""gpt2.py train|generate|compile|ddp: Hugging Face's GPT-2 with random weights, as it is used."""

import sys
from collections.abc import Callable

import torch
from torch.utils.data import DataLoader, TensorDataset
from transformers import GPT2Config, GPT2LMHeadModel

BATCH, TOKENS, STEPS = 8, 512, 20


def make_model(layers: int = 12) -> torch.nn.Module:
    with torch.device("cuda"):
        return GPT2LMHeadModel(GPT2Config(n_layer=layers))


def stepper(model: torch.nn.Module) -> Callable[[torch.Tensor], torch.Tensor]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step(text: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(text, labels=text).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return step


def train(model: torch.nn.Module) -> None:
    texts = TensorDataset(torch.randint(50257, (STEPS * BATCH, TOKENS)))
    step = stepper(model)
    for (text,) in DataLoader(texts, BATCH, num_workers=2, pin_memory=True):
        step(text.cuda(non_blocking=True)).item()


def main(mode: str) -> None:
    if mode == "generate":
        prompt = torch.randint(50257, (1, 16), device="cuda")
        make_model().eval().generate(prompt, min_new_tokens=64, max_new_tokens=64, pad_token_id=0)
    elif mode == "compile":
        train(torch.compile(make_model(layers=2), mode="reduce-overhead"))
    elif mode == "ddp":
        torch.distributed.init_process_group("nccl")
        train(torch.nn.parallel.DistributedDataParallel(make_model(layers=4)))
        sent = torch.ones(1024, device="cuda")
        torch.distributed.all_gather_into_tensor(torch.empty_like(sent), sent)
        torch.distributed.all_to_all_single(torch.empty_like(sent), sent)
        torch.distributed.destroy_process_group()
    else:
        train(make_model())
    torch.cuda.synchronize()
    print(torch.cuda.max_memory_allocated())


if __name__ == "__main__":
    main(sys.argv[1])
