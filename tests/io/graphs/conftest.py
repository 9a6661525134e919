import pytest

from symmfd import read_graph


@pytest.fixture
def read(tmp_path):
    def read(content, name="graph.txt", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path, **options)

    return read
