"""Records this folder's traces and logs with real PyTorch: record.py FOLDER [JOB...]

Those here are of PyTorch 2.11 and NCCL 2.30.7, on one H200. Each job is a pair of processes, on two GPUs or on one that NCCL lets them share. It leaves
JOB/rank0.json.gz, JOB/rank1.json.gz and JOB.log, which is both ranks' output with NCCL's log of
calls. In it, lines that start with "made:" say which calls the profiled steps made on rank 0.
Only float32 sums and calls that move data are used, so a small build of NCCL will do.
"""

import datetime
import gzip
import multiprocessing
import os
import re
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torch._dynamo  # the optimizer's slow import, made once before the forks
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.profiler import ProfilerActivity, profile, schedule

RANKS = 2
WIDTH = 2048
BATCH = 4096
LAYERS = 3

Step = Callable[[], None]
# A collective, the bytes of its larger buffer, and how often a step calls it.
Made = list[tuple[str, int, int]]


def network() -> nn.Sequential:
    return nn.Sequential(*(nn.Linear(WIDTH, WIDTH, bias=False, device="cuda") for _ in range(LAYERS)))


def training(model: nn.Module) -> Step:
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn(BATCH, WIDTH, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()

    return step


def ddp() -> tuple[Step, Made]:
    model = nn.parallel.DistributedDataParallel(network())
    step = training(model)
    for _ in range(4):  # DDP rebuilds its buckets after the first step
        step()
    buckets = model._get_ddp_logging_data()["rebuilt_bucket_sizes"]
    return step, [("allreduce", int(size), 1) for size in str(buckets).split(",")]


def late() -> tuple[Step, Made]:
    """DDP, where rank 1 waits 10 ms for each batch."""
    step, made = ddp()

    def slow_step() -> None:
        time.sleep(0.01 * dist.get_rank())
        step()

    return slow_step, made


def fsdp() -> tuple[Step, Made]:
    model = network()
    for module in [*model, model]:
        fully_shard(module).set_force_sum_reduction_for_comms(True)
    size = 4 * WIDTH * WIDTH
    return training(model), [("allgather", size, 2 * LAYERS), ("reducescatter", size, LAYERS)]


def graph() -> tuple[Step, Made]:
    """Tensor-parallel layers, each split by columns and then by rows, replayed as a CUDA graph."""
    tokens = 64
    up = torch.randn(WIDTH, WIDTH // RANKS, device="cuda") / WIDTH
    down = torch.randn(WIDTH // RANKS, WIDTH, device="cuda") / WIDTH
    batch = torch.randn(tokens, WIDTH, device="cuda")
    logits = torch.empty(RANKS * tokens, WIDTH // RANKS, device="cuda")

    def forward() -> None:
        x = batch
        for _ in range(LAYERS):
            x = (x @ up).relu() @ down
            dist.all_reduce(x)
        dist.all_gather_into_tensor(logits, x @ up)

    forward()  # NCCL connects at the first call, which a graph cannot hold
    torch.cuda.synchronize()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured, capture_error_mode="thread_local"):
        forward()

    def step() -> None:
        captured.replay()
        torch.cuda.synchronize()

    return step, [("allreduce", batch.nbytes, LAYERS), ("allgather", logits.nbytes, 1)]


def mixed() -> tuple[Step, Made]:
    """The other collectives, a second group, and calls that share a kernel, each with its own size."""
    rank = dist.get_rank()
    peer = 1 - rank
    second = dist.new_group(list(range(RANKS)), timeout=datetime.timedelta(seconds=8))

    def kib(n: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.zeros(1024 * n // dtype.itemsize, dtype=dtype, device="cuda")

    def step() -> None:
        dist.all_reduce(kib(4))
        dist.all_reduce(kib(8), group=second)
        dist.broadcast(kib(12, torch.int64), 0)
        dist.reduce(kib(16), 0)
        dist.all_gather([kib(10, torch.bfloat16) for _ in range(RANKS)], kib(10, torch.bfloat16))
        dist.reduce_scatter(kib(12), [kib(12) for _ in range(RANKS)])
        dist.all_to_all_single(kib(28), kib(28))
        parts = [256 * (6, 26)[rank]] * RANKS
        dist.all_to_all_single(kib(sum(parts) // 256), kib(32), parts, [256 * 6, 256 * 26])
        dist.gather(kib(18), [kib(18) for _ in range(RANKS)] if rank == 0 else None, 0)
        dist.scatter(kib(20), [kib(20) for _ in range(RANKS)] if rank == 0 else None, 0)
        (dist.send, dist.recv)[rank](kib(44), peer)
        both = [dist.P2POp(dist.isend, kib(48), peer), dist.P2POp(dist.irecv, kib(48), peer)]
        for work in dist.batch_isend_irecv(both):
            work.wait()
        with dist._coalescing_manager():
            dist.all_reduce(kib(20))
            dist.all_reduce(kib(32))
        with dist._coalescing_manager():
            dist.all_gather_into_tensor(kib(16), kib(8))
            dist.all_gather_into_tensor(kib(40), kib(20))
        torch.cuda.synchronize()

    calls = "allreduce allreduce broadcast reduce allgather reducescatter alltoall alltoallv"
    calls += " gather scatter send sendrecv allreduce allgather"
    return step, [(name, 4096 * n, 1) for n, name in enumerate(calls.split(), 1)]


@dataclass
class Job:
    prepare: Callable[[], tuple[Step, Made]]
    steps: int
    activities: tuple[ProfilerActivity, ...] = (ProfilerActivity.CPU, ProfilerActivity.CUDA)


JOBS = {
    "ddp": Job(ddp, 10),
    "late": Job(late, 10),
    "fsdp": Job(fsdp, 3),
    "graph": Job(graph, 5),
    "mixed": Job(mixed, 2),
    "gpu-only": Job(ddp, 2, (ProfilerActivity.CUDA,)),
    "cpu-only": Job(ddp, 2, (ProfilerActivity.CPU,)),
}


def run_rank(job: Job, rank: int, scratch: str) -> None:
    os.chdir(scratch)
    log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.environ.update(NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="INIT,COLL")
    torch.cuda.set_device(rank % torch.cuda.device_count())
    store = dist.FileStore("store", RANKS)
    dist.init_process_group("nccl", store=store, rank=rank, world_size=RANKS, timeout=datetime.timedelta(seconds=8))
    step, made = job.prepare()
    with profile(
        activities=job.activities,
        schedule=schedule(wait=1, warmup=2, active=job.steps, repeat=1),
        on_trace_ready=lambda p: p.export_chrome_trace(f"rank{rank}.json"),
    ) as profiler:
        for _ in range(3 + job.steps):
            step()
            profiler.step()
    if rank == 0:
        for collective, size, count in made:
            print(f"made: {count * job.steps} {collective} of {size} bytes", flush=True)
    torch.cuda.synchronize()
    os._exit(0)  # destroying a group waits for ever while a graph holds its calls


def anonymous(path: Path) -> bytes:
    """Returns a file without the machine's name and folders."""
    host = re.escape(socket.gethostname().split(".")[0])
    text = re.sub(rf'{host}(?=:\d+:\d+ )|(?<="){host}[\w.-]*(?=")', "node1", path.read_text())
    return re.sub(r"(?<![\w/])(/[\w.+-]+)+/", "", text).encode()


def record(name: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        fork = multiprocessing.get_context("fork")
        ranks = [fork.Process(target=run_rank, args=(JOBS[name], rank, scratch)) for rank in range(RANKS)]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.log").write_bytes(anonymous(Path(scratch, "log")))
        for trace in Path(scratch).glob("rank*.json"):
            (folder / name / f"{trace.name}.gz").write_bytes(gzip.compress(anonymous(trace), mtime=0))
        print(name, "exited with", [process.exitcode for process in ranks], flush=True)


if __name__ == "__main__":
    for job_name in sys.argv[2:] or JOBS:
        record(job_name, Path(sys.argv[1]))
