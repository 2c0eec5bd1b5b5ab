"""One episode: flan-t5-small reads the prompt with a ticket in it and names a team."""

from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

MODEL = "google/flan-t5-small"
TEAMS = {"billing", "shipping", "account", "technical"}

torch.set_num_threads(1)
tokenizer = AutoTokenizer.from_pretrained(MODEL, local_files_only=True)
model = AutoModelForSeq2SeqLM.from_pretrained(MODEL, local_files_only=True)


def episode(task, seed):
    prompt = Path("prompt.txt").read_text().replace("{ticket}", task["ticket"])
    inputs = tokenizer(prompt, return_tensors="pt")
    torch.manual_seed(seed)
    output = model.generate(**inputs, do_sample=True, temperature=0.7, max_new_tokens=6)[0]
    reply = tokenizer.decode(output, skip_special_tokens=True)
    team = reply.strip(" .").lower()
    result = {
        "reward": team == task["team"],
        "usage": {"calls": 1, "tokens": inputs.input_ids.numel() + len(output)},
        "trajectory": {"prompt": prompt, "reply": reply},
    }
    if not result["reward"]:
        result["failure"] = "wrong_answer" if team in TEAMS else "wrong_format"
    return result
