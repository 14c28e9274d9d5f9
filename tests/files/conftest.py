import tracemalloc

import pytest


@pytest.fixture
def put(tmp_path):
    """Write bytes or text to a file of this name, and give its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def refused():
    """Check that reading raises a ValueError which names the file and the cause, and takes little memory."""

    def check(read, path, cause):
        tracemalloc.start()
        try:
            with pytest.raises(ValueError, match=cause) as caught:
                read(path)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert str(caught.value).startswith(str(path))
        assert peak < 50e6

    return check
