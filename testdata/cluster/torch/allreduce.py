"""Sums over all ranks with gloo. In the first attempt, rank 0 then kills its host's agent."""
import os
import signal
import socket
import subprocess

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
with open("sums", "a") as sums:
    print(f"attempt {attempt} rank {dist.get_rank()} on {socket.gethostname()} node {os.environ['NODE_RANK']} sum {total.item()}", file=sums)
dist.barrier()

if attempt == "0":
    if dist.get_rank() == 0:
        agent = subprocess.check_output(["ps", "-o", "ppid=", "-p", str(os.getppid())])
        os.kill(int(agent), signal.SIGKILL)
    signal.pause()
dist.destroy_process_group()
