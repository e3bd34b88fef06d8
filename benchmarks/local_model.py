"""Runs the agent against llama.cpp: streams, usage, and a real overflow error.

    uv run --with gguf --with safetensors --with huggingface-hub \
        python benchmarks/local_model.py --convert HuggingFaceTB/SmolLM2-1.7B-Instruct model.gguf
    uv run python benchmarks/local_model.py model.gguf

It needs `llama-server` on PATH. A model this small shows the plumbing, and nothing about quality.
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from satchel import settings
from satchel.agent.apis import APIS
from satchel.agent.budget import StoppedError
from satchel.agent.session import Options, open_session

WINDOW = 4_096
QUESTION = "What is the capital of France? Answer in one sentence."
ERRAND = "Call the bash tool with the command: cat note.txt"
LOG = "".join(
    f"2031-05-04 10:{n % 60:02}:07 INFO worker {n} took job {n * 7}\n" for n in range(400)
)

# SmolLM2's own template drops tools. This one gives them in the form that it was trained on.
TEMPLATE = """\
{%- for m in messages %}<|im_start|>{{ 'user' if m.role == 'tool' else m.role }}
{{ m.content or '' }}
{%- if loop.first and tools %}

You have access to the following tools:
<tools>{{ tools | tojson }}</tools>

To call one, the output MUST strictly adhere to the following format, with NO other text:
<tool_call>[{"name": "func_name", "arguments": {"argument": "value"}}]</tool_call>
{%- endif %}
{%- if m.tool_calls %}<tool_call>[
{%- for c in m.tool_calls %}{{ ', ' if not loop.first else '' -}}
{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}
{%- endfor %}]</tool_call>
{%- endif %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
# The tensors of a Llama model whose rows llama.cpp wants interleaved, and the heads of each.
ROTATED = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}


def convert(name, target):
    """Writes a SmolLM2 model as GGUF, in eight bits."""
    import gguf
    import numpy
    import safetensors
    from huggingface_hub import snapshot_download

    folder = Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        halves = numpy.frombuffer(tensor["data"], numpy.uint16)  # bfloat16
        data = (halves.astype(numpy.uint32) << 16).view(numpy.float32).reshape(tensor["shape"])
        if heads := config.get(ROTATED.get(key.split(".")[-2])):
            data = data.reshape(heads, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        form = gguf.GGMLQuantizationType["Q8_0" if data.ndim == 2 else "F32"]
        key = names.get_name(key, try_suffixes=[".weight"])
        writer.add_tensor(key, gguf.quantize(data, form), raw_dtype=form)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(gguf, tools, log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"llama-server --host 127.0.0.1 --port {port} -c {WINDOW} -t 1 -np 1 --temp 0 -m"
    arguments = [*command.split(), gguf, *["--jinja", "--chat-template", TEMPLATE] * tools]
    with subprocess.Popen(arguments, stdout=log, stderr=log) as server:
        url = f"http://127.0.0.1:{port}"
        try:
            while server.poll() is None:
                with suppress(httpx2.RequestError):
                    if httpx2.get(f"{url}/health", trust_env=False).is_success:
                        break
                time.sleep(0.5)
            yield f"{url}/v1"
        finally:
            server.terminate()


class Onlooker:
    pieces = calls = 0

    def show(self, label, text):
        self.pieces += bool(text.strip())

    def announce(self, label, call):
        self.calls += 1

    def notify(self, message):
        print(f"  notice: {message}")

    def approves(self, label, command):
        return None


async def converse(url, api, tools, folder):
    """Satchel is not told the window, so the pasted log draws the server's own refusal."""
    os.environ["SATCHEL_HOME"] = str(folder / api)  # each API learns the window for itself
    chosen = settings.load(None, ["max_output_tokens=48", "max_steps=2"]).settings
    user = Onlooker()
    options = Options(folder / "project", chosen, chosen, "local", api, url)
    async with open_session(options, user) as session:
        plain = (QUESTION, ERRAND, f"{LOG}\nHow many words are in this sentence?")
        for text in (ERRAND, f"{LOG}\n{QUESTION}") if tools else plain:
            user.pieces = user.calls = 0
            try:
                said = await session.run(text)
            except StoppedError as error:
                said = f"(stopped: {error})"
            print(f"{api}: {said!r}\n  {user.pieces} streamed pieces, {user.calls} tool calls")
            print(f"  so far {session.agent.budget}; {session.engine.tally.cuts} cuts", flush=True)


def run(gguf, apis, tools):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "project").mkdir()
        (folder / "project/note.txt").write_text("The password is marmalade.\n")
        with (folder / "server.log").open("w") as log, serving(gguf, tools, log) as url:
            for api in apis:
                asyncio.run(converse(url, api, tools, folder))
        for line in (folder / "server.log").read_text(errors="replace").splitlines():
            if "exceeds" in line:
                print(f"server: {line}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--convert", metavar="NAME", help="Make the file from this model.")
    parser.add_argument("--api", action="append", choices=APIS, help="By default, each in turn.")
    parser.add_argument("--tools", action="store_true", help="Use a template that has tools.")
    args = parser.parse_args()
    if args.convert:
        convert(args.convert, args.gguf)
    else:
        run(args.gguf, args.api or APIS, args.tools)
