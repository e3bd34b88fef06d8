"""A proxy that only forwards, on Satchel's server stack: bare_proxy.py PORT UPSTREAM"""

import sys

import httpx2
import uvicorn
from starlette.requests import Request
from starlette.responses import Response

client = httpx2.AsyncClient(base_url=sys.argv[2], trust_env=False)


async def forward(scope, receive, send):
    request = Request(scope, receive)
    headers = {key: value for key, value in request.headers.items() if key != "host"}
    reply = await client.post(scope["path"], content=await request.body(), headers=headers)
    response = Response(reply.content, reply.status_code, media_type="application/json")
    await response(scope, receive, send)


uvicorn.run(forward, port=int(sys.argv[1]), lifespan="off", log_level="error", ws="none")
