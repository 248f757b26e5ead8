import time


def timed(action, *arguments, **named):
    started = time.perf_counter()
    return action(*arguments, **named), round((time.perf_counter() - started) * 1000, 1)


def summary(records):
    """omh reads none of the real one."""
    return {"questions": len(records)}
