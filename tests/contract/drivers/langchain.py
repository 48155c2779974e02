from tests.contract.driver import FrameworkDriver
from tests.integrations.frameworks.conftest import import_drivers


class LangChain(FrameworkDriver):
    framework = import_drivers().LangChain


DRIVER = LangChain
