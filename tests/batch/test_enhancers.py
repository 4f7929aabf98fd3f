import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from types import SimpleNamespace

from rtshadow.batch.enhancers import EnhancerPool


def pool_on(chosen):
    """A pool in which "auto" takes the device `chosen`, and the devices that it asks for."""
    asked = []

    def make(device="auto"):
        asked.append(device)
        return nullcontext(SimpleNamespace(device=chosen if device == "auto" else device, users=0))

    return EnhancerPool(make), asked


def test_threads_take_turns_with_one_gpu():
    pool, asked = pool_on("cuda")

    def work(_):
        with pool.borrow() as enhancer:
            enhancer.users += 1
            threading.Event().wait(0.01)
            enhancer.users -= 1
            return enhancer.users

    with closing(pool), ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(12))) == [0] * 12
    assert asked == ["auto"]


def test_on_the_cpu_each_thread_gets_its_own_and_only_the_first_tries_the_gpu():
    pool, asked = pool_on("cpu")
    with closing(pool), pool.borrow() as one, pool.borrow() as other:
        assert one is not other
    assert asked == ["auto", "cpu"]
