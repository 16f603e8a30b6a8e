import pytest

from nearkin.search._request import NO_LIMIT


@pytest.fixture
def ask():
    """Put a request to one of the core's engines, and return its answer and its counts of work."""

    def ask(engine, queries, request, threads=1):
        told = request.parameters
        collector = (request.collector, *told) if told else request.collector
        answer, counts = engine.search((collector, *request[1:5], threads, NO_LIMIT, None), queries)
        names = "nodes", "screened", "listed", "refined", "verified", "sorted"
        return answer, dict(zip(names, counts, strict=True))

    return ask
