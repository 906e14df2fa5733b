"""GitHub and the model on a bad day."""

import random
import re
import threading
from collections import Counter

from tests.support.standins.serving import Reply

TIME_OUT = 3  # seconds, as cimend is set
KINDS = ("fails after taking effect", "times out", "rate-limits")
CHANCE_FOR_WRITES, CHANCE_FOR_READS = 0.05, 0.002  # one piece of work takes dozens of reads


class Weather:
    """The first writes of each sort meet each kind of trouble in turn, so that even a short run has them all."""

    def __init__(self, seed):
        self.chance, self.is_calm = random.Random(seed), False
        self.seen, self.struck = Counter(), Counter()
        self.traps = []  # each is shown every request, until it says that it has sprung
        self.lock = threading.Lock()

    def __call__(self, request, answer):
        with self.lock:
            if sprung := next((trap for trap in list(self.traps) if trap(request)), None):
                self.traps.remove(sprung)
        sort = (
            re.search(r"/(issues|comments|git-receive-pack|messages)$", request.path)
            if request.method == "POST"
            else None
        )
        turn = self.seen[sort[1]] if sort else len(KINDS)
        if sort:
            self.seen[sort[1]] += 1
        is_unlucky = self.chance.random() < (CHANCE_FOR_READS if request.method == "GET" else CHANCE_FOR_WRITES)
        if turn >= len(KINDS) and (self.is_calm or not is_unlucky):
            return answer()
        kind = KINDS[turn] if turn < len(KINDS) else self.chance.choice(KINDS)
        self.struck[f"{'the model' if sort and sort[1] == 'messages' else 'GitHub'} {kind}"] += 1
        if kind == "rate-limits":
            return Reply({"message": "API rate limit exceeded"}, 429, {"Retry-After": 1})
        if kind == "times out":
            threading.Event().wait(TIME_OUT + 0.3)  # and then takes effect all the same
            reply = answer()
            return None if ".git/" in request.path else reply  # git waits far longer, so its line is cut
        answer()
        return Reply({"message": "Bad Gateway"}, 502)
