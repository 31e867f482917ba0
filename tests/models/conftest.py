from functools import cache

import pytest


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Gives the folder of a tiny checkpoint. It is shared, so copy it before changing it."""

    @cache
    def build(family):
        family(folder := tmp_path_factory.mktemp(family.__name__))
        return folder

    return build
