from tests.service.viewer.conftest import browser, page  # noqa: F401 - the review is a page like the others
