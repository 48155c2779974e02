from tests.contract.driver import FrameworkDriver
from tests.integrations.frameworks.conftest import import_drivers


class PydanticAI(FrameworkDriver):
    framework = import_drivers().PydanticAI


DRIVER = PydanticAI
