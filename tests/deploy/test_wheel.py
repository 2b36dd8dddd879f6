from hatchling.builders.wheel import WheelBuilder

from tests.deploy.shipped import DEPLOY

CLONE = DEPLOY.parent


def test_the_wheel_holds_every_file_of_the_packages():
    """The builder leaves out whatever .gitignore matches, even a file that is committed."""
    packed = {each.distribution_path for each in WheelBuilder(str(CLONE)).recurse_included_files()}
    paths = (path for package in ("edgeaq", "trainer") for path in (CLONE / package).rglob("*"))
    files = {str(path.relative_to(CLONE)) for path in paths if path.is_file() and path.suffix != ".pyc"}
    assert packed == files
