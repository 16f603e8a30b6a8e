import pytest


@pytest.fixture
def ask():
    """Put a request to one of the core's engines, and return its answer and its counts of work."""

    def ask(engine, queries, request, threads=1):
        answer, counts = request.ask(engine.search, queries, threads=threads)
        names = "nodes", "screened", "listed", "refined", "verified", "sorted"
        return answer, dict(zip(names, counts, strict=True))

    return ask
