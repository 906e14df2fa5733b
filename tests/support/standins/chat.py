"""A webhook that escalations are sent to."""

from tests.support.standins.serving import StandIn, route


class Chat(StandIn):
    def __init__(self):
        super().__init__()
        self.messages, self.apprise_url = [], self.url.replace("http:", "json:") + "/hook"

    @route("POST", "/hook")
    def receive(self, request):
        self.messages.append(request.json)
        return {}
