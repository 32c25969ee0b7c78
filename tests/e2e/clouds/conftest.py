import pytest


@pytest.fixture
def fresh(brokers):
    """fresh(name) gives that shared stand-in, with nothing scripted or recorded before or after the test."""
    used = []

    def reset(name):
        used.append(brokers(name))
        used[-1].reset()
        return used[-1]

    yield reset
    for broker in used:
        broker.reset()
