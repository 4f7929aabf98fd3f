"""What the GPU backend needs of a library that runs networks."""

from typing import Protocol

from rtshadow.backends.cuda.memory import Buffer


class Network(Protocol):
    """A model on the GPU. Its float32 buffers, in the model's order, never move, so it can be captured."""

    inputs: list[Buffer]
    outputs: list[Buffer]

    def enqueue(self) -> None:
        """Queue one run on the current stream."""
