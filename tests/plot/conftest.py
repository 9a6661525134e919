import pytest
from matplotlib.figure import Figure


@pytest.fixture
def flat():
    return Figure().add_subplot()


@pytest.fixture
def solid():
    return Figure().add_subplot(projection="3d")


@pytest.fixture
def drawn():
    """Find the artist that the legend calls by this name, or by one that starts so."""

    def find(ax, name):
        found = [artist for artist in ax.collections if artist.get_label().startswith(name)]
        assert len(found) == 1, [artist.get_label() for artist in ax.collections]
        return found[0]

    return find


@pytest.fixture
def legend():
    return lambda ax: [text.get_text() for text in ax.get_legend().get_texts()]
