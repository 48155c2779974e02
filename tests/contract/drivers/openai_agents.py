from tests.contract.driver import FrameworkDriver
from tests.integrations.frameworks.conftest import import_drivers


class OpenAIAgents(FrameworkDriver):
    framework = import_drivers().OpenAIAgents

    def with_id(self, ask):
        """The SDK itself ends a run in which an id comes again."""
        return super().with_id(ask._replace(call_id=None))


DRIVER = OpenAIAgents
