"""The program of a ``Runner``'s process: it calls the functions that it is sent."""

import faulthandler
import os
import pickle
import sys
import traceback
from contextlib import suppress

from taxosim.errors import TaxosimError
from taxosim.simulation.blocks.library import forget_loaded_code
from taxosim.simulation.engine.runner import mapped
from taxosim.simulation.study import Study


def main() -> None:
    faulthandler.enable()
    position = mapped(sys.argv.pop())
    # A block must neither read the orders nor print among the replies.
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with suppress(EOFError):
        while True:
            pickled, function, arguments = pickle.load(orders)
            try:
                if pickled:
                    forget_loaded_code()
                    study: Study = pickle.loads(pickled)
                    study.pipeline.position = position
                reply = function(study, *arguments)
            except TaxosimError as refusal:
                reply = refusal
            except Exception:
                reply = RuntimeError(traceback.format_exc())
            pickle.dump(reply, replies)
            replies.flush()
    os._exit(0)  # An ordinary exit would wait for any thread that a block has left running.
