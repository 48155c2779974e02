"""Relations that held across recorded sessions, found with no knowledge of the domain."""

from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.reading.session import RecordedSession
from tracekit.adversarial.relations.miner import count, held, mine
from tracekit.adversarial.relations.profile import Profile
from tracekit.adversarial.relations.relation import Held, Relation

__all__ = ["Held", "Profile", "RecordedSession", "Relation", "Scene", "count", "held", "mine"]
