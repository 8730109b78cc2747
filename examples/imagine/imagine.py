"""Pictures from text, as a Ray Serve application that holds a GPU only while it is asked: GET /?prompt=a+cat."""

import io
from typing import Any

from ray import serve
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response


@serve.deployment(
    ray_actor_options={"num_gpus": 1},
    max_ongoing_requests=1,
    autoscaling_config={"min_replicas": 0, "max_replicas": 2, "target_ongoing_requests": 1},
)
class Painter:
    def __init__(self, model: str, steps: int) -> None:
        import torch
        from diffusers import DiffusionPipeline

        device, precision = ("cuda", torch.float16) if torch.cuda.is_available() else ("cpu", torch.float32)
        self._pipeline = DiffusionPipeline.from_pretrained(model, torch_dtype=precision).to(device)
        self._steps = steps

    def paint(self, prompt: str) -> bytes:
        picture = io.BytesIO()
        self._pipeline(prompt, num_inference_steps=self._steps).images[0].save(picture, "PNG")
        return picture.getvalue()


@serve.deployment(ray_actor_options={"num_cpus": 0})
class Desk:
    """Always there, so that a request without a prompt wakes no GPU."""

    def __init__(self, painter: Any) -> None:
        self._painter = painter

    async def __call__(self, request: Request) -> Response:
        if not (prompt := request.query_params.get("prompt", "").strip()):
            return PlainTextResponse("Say what to paint as ?prompt=...\n", 400)
        return Response(await self._painter.paint.remote(prompt), media_type="image/png")


def build(args: dict[str, Any]) -> serve.Application:
    model = args.get("model", "stable-diffusion-v1-5/stable-diffusion-v1-5")
    return Desk.bind(Painter.bind(model, int(args.get("steps", 30))))
