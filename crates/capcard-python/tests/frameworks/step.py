"""One step of a refund in a process of its own: step.py FOLDER FRAMEWORK start|resume."""

import pickle
import sys

from desk import Desk, refund
from drivers import load

desk = Desk(sys.argv[1])
agent, stored = load(sys.argv[2])(desk), desk.folder / "run"
if sys.argv[3] == "start":
    stored.write_bytes(pickle.dumps(agent.start("Refund $150 on o-1", [refund(150)])))
else:
    print(*agent.resume(pickle.loads(stored.read_bytes())).told)
