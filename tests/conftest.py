import pytest

from tests.kit import Repo


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "project")
