import pytest

from knncli.read import text_block


@pytest.fixture(scope="module", autouse=True)
def arrow_parses_small_files():
    """The files here are small, and plain Python has its turn with their first rows and in other folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_block, "SMALL_FILE_BYTES", 0)
        yield
