"""A forked child must not wait for a lock that another thread of its parent held."""

import os

import pytest

FORKING = """
    import os, signal, threading, time
    def child_finishes(work):
        if not (child := os.fork()):
            signal.alarm(20)
            work()
            os._exit(0)
        return os.waitpid(child, 0)[1] == 0
"""

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def test_a_lock_and_a_lazy_attribute_in_use_by_another_thread_are_free_in_the_child(python):
    script = """
    from symmfd._base.locks import Lock, cached_property
    lock, inside, parent = Lock(), threading.Event(), os.getpid()
    class Slow:
        @cached_property
        def value(self):
            with lock:
                inside.set()
                time.sleep(100 * (os.getpid() == parent))
    slow = Slow()
    threading.Thread(target=lambda: slow.value, daemon=True).start()
    inside.wait()
    print(child_finishes(lambda: slow.value))
    """
    assert python(FORKING + script).communicate(timeout=100)[0].split()[-1] == "True"


@pytest.mark.slow
def test_a_child_forked_while_a_thread_compiles_or_solves_answers(python):
    script = """
    import symmfd
    torus = symmfd.load("torus")
    def solve():
        torus.distance([[0, 1], [2, 3]], [[1, 2], [4, 0.5]])
    def keep_solving():
        while True:
            solve()
    threading.Thread(target=keep_solving, daemon=True).start()
    print(all(time.sleep(0.003) or child_finishes(solve) for _ in range(12)), flush=True)
    os._exit(0)
    """
    assert python(FORKING + script).communicate(timeout=300)[0].split()[-1] == "True"
