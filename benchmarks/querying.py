"""Request rate and CPU against Inspect: real BLINK images, a loopback server with 1 s replies, 64 in flight.

pip install -U inspect-ai openai && python benchmarks/querying.py BLINK_FOLDER
"""

import asyncio
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TASKS, SAMPLES, FLIGHT, DELAY = 400, 5, 64, 1.0
CHOICE = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "ANSWER: A"}}
USAGE = {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 12}
BODY = json.dumps(
    {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [CHOICE], "usage": USAGE}
)


def with_benchlib(data: str) -> None:
    import benchlib as bl

    bench = bl.load("blink", data, limit=TASKS)

    def direct(task: bl.Task, ask: object) -> bl.Reply:
        return ask(task.fields["prompt"], *task.images)

    bl.run(direct, bench, "openai:m", samples=SAMPLES, concurrency=FLIGHT)


def with_inspect(data: str) -> None:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ChatMessageUser, ContentImage, ContentText
    from inspect_ai.scorer import answer

    dataset = [
        Sample(
            [ChatMessageUser(content=[ContentText(text=prompt), *(ContentImage(image=p) for p in paths)])],
            target=key,
        )
        for prompt, paths, key in json.loads(Path("tasks.json").read_text())
    ]
    task = Task(dataset=dataset, scorer=answer("letter"), epochs=SAMPLES)
    [log] = eval(task, model="openai-api/local/m", max_connections=FLIGHT, max_samples=FLIGHT, display="none")
    assert log.status == "success", log.error


def write_tasks(data: str, folder: Path) -> None:
    """Inspect gets the same questions ready-made, with the images as files."""
    import benchlib as bl

    rows = []
    for task in bl.load("blink", data, limit=TASKS):
        paths = [str(folder / bl.images.file_name(image)) for image in task.images]
        for path, image in zip(paths, task.images, strict=True):
            Path(path).write_bytes(image)
        rows.append([task.fields["prompt"], paths, task.reference[1]])
    (folder / "tasks.json").write_text(json.dumps(rows))


async def main(data: str, folder: Path) -> None:
    arrivals: list[float] = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                if head.startswith(b"GET"):  # the list of models
                    writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                    continue
                await reader.readexactly(int(re.search(rb"(?i)content-length: *(\d+)", head)[1]))
                arrivals.append(time.perf_counter())
                await asyncio.sleep(DELAY)
                headers = f"Content-Type: application/json\r\nContent-Length: {len(BODY)}"
                writer.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{BODY}".encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    write_tasks(data, folder)
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=512, limit=1 << 22)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    variables = {
        "OPENAI_BASE_URL": url,
        "LOCAL_BASE_URL": url,
        "OPENAI_API_KEY": "none",
        "LOCAL_API_KEY": "none",
    }
    variables = os.environ | variables | {"BENCHLIB_CACHE": str(folder / "cache")}
    results = {}
    for name in ("benchlib", "inspect"):
        arrivals.clear()
        start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, __file__, data, name]
        await asyncio.to_thread(subprocess.run, command, cwd=folder, env=variables, check=True)
        wall, cpu = (
            time.perf_counter() - start,
            sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before,
        )
        share = len(arrivals) / (arrivals[-1] + DELAY - arrivals[0]) / (FLIGHT / DELAY)
        print(
            f"{name}: {len(arrivals)} requests at {share:.1%} of the ideal rate; whole process {wall:.1f} s, ",
            end="",
        )
        print(f"{1000 * cpu / len(arrivals):.1f} ms of CPU a request")
        results[name] = wall, cpu
    wall, cpu = (theirs / ours for ours, theirs in zip(*results.values(), strict=True))
    print(f"Inspect takes {wall:.2f}x benchlib's wall time and {cpu:.2f}x its CPU")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        {"benchlib": with_benchlib, "inspect": with_inspect}[sys.argv[2]](sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(main(os.path.abspath(sys.argv[1]), Path(scratch)))
