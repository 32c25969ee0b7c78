from pathlib import Path

import confluent_kafka
import pytest

from harness.kafka_proxy import KafkaProxy


@pytest.fixture
def kafka(brokers):
    return brokers("kafka")


@pytest.fixture
def kafka_proxy(kafka):
    with kafka.proxy() as front, KafkaProxy(front.target_port) as proxy:
        front.target_port = proxy.port
        proxy.url = f"kafka://127.0.0.1:{front.port}"
        yield proxy
        front.target_port = proxy.target_port


@pytest.fixture(params=["system", "current"])
def library(request):
    """The environment that picks the librdkafka of the build, or the newer one of the Python client."""
    [newer] = (Path(confluent_kafka.__file__).parents[1] / "confluent_kafka.libs").glob("librdkafka*")
    return {"LD_PRELOAD": str(newer)} if request.param == "current" else {}
