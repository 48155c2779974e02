"""Relations that held across recorded sessions, found with no knowledge of the domain."""

from tracekit.adversarial.relations.miner import held, mine
from tracekit.adversarial.relations.profile import Profile
from tracekit.adversarial.relations.relation import Held, Relation
from tracekit.adversarial.relations.scene import Scene
from tracekit.adversarial.relations.session import Session

__all__ = ["Held", "Profile", "Relation", "Scene", "Session", "held", "mine"]
