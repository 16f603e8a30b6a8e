import pytest

from nearkin.search._request import NO_LIMIT, Request


@pytest.fixture
def rows_measured(monkeypatch):
    """Return a list that gets the rows that each search screens or verifies."""
    counts, run = [], Request.run

    def counted(request, search, *arguments, **options):
        def noted(*given):
            answer, work = search(*given)
            counts.append(max(work[1], work[4]))
            return answer, work

        return run(request, noted, *arguments, **options)

    monkeypatch.setattr(Request, "run", counted)
    return counts


@pytest.fixture
def ask():
    """Put a request to one of the core's engines, and return its answer and its counts of work."""

    def ask(engine, queries, request, threads=1):
        answer, counts = engine.search(request, (threads, NO_LIMIT, None), queries)
        names = "nodes", "screened", "listed", "refined", "verified", "batched", "sorted"
        return answer, dict(zip(names, counts, strict=True))

    return ask
